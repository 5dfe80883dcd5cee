
# These two stages are added to the dvc.yaml of the studies' workspace.
answer_directly:
  cmd: shrike run answer_directly
  deps:
    - artifacts/clips
    - artifacts/questions
    - .shrike/code/annotation
    - .shrike/code/pipeline/stages/answer_directly.py
  params: [annotate]
  metrics:
    - artifacts/direct/metrics.json: {cache: false}

localise_events:
  cmd: shrike run localise_events
  deps:
    - ${data.questions}
    - artifacts/annotations
    - artifacts/features
    - corrections
    - .shrike/code/models
    - .shrike/code/pipeline/training
    - .shrike/code/pipeline/stages/localise_events.py
  params: [model, train_graph, train_answer]
  outs: [artifacts/curves/event_graph, artifacts/curves/localise_events]
  metrics:
    - artifacts/events/metrics.json: {cache: false}
