# These stages are added to the dvc.yaml of the studies' workspace.
answer_directly:
  cmd: shrike run answer_directly
  deps: [artifacts/stamps/answer_directly.json, artifacts/clips, artifacts/questions]
  params: [annotate]
  metrics:
    - artifacts/direct/metrics.json: {cache: false}

read_graphs:
  cmd: shrike run read_graphs
  deps: [artifacts/stamps/read_graphs.json, artifacts/annotations]
  params: [data]
  metrics:
    - artifacts/read/metrics.json: {cache: false}

localise_events:
  cmd: shrike run localise_events
  deps: [artifacts/stamps/localise_events.json, artifacts/annotations, artifacts/features]
  params: [clip.segments, model, train_graph, train_answer]
  outs: [artifacts/curves/event_graph, artifacts/curves/localise_events]
  metrics:
    - artifacts/events/metrics.json: {cache: false}
