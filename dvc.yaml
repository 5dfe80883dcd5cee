# videos ── clip ─┬─ annotate ──┐
#                 └─ extract ───┤
# corrections ──────────────────┼─ train_graph ── train_answer ── evaluate ── report
# questions ─ encode_questions ─┘
#
# `stamp` notes each stage's code and the user's files, and the stage depends on that.

stages:
  stamp:
    cmd: shrike run stamp
    always_changed: true
    outs:
      - artifacts/stamps: {cache: false}

  clip:
    cmd: shrike run clip
    deps:
      - artifacts/stamps/clip.json
    params: [clip]
    outs: [artifacts/clips]

  annotate:
    cmd: shrike run annotate
    deps:
      - artifacts/stamps/annotate.json
      - artifacts/clips
    params: [annotate, model.scene_graph]
    outs: [artifacts/annotations]

  extract:
    cmd: shrike run extract
    deps:
      - artifacts/stamps/extract.json
      - artifacts/clips
    params: [features]
    outs: [artifacts/features]

  encode_questions:
    cmd: shrike run encode_questions
    deps:
      - artifacts/stamps/encode_questions.json
    params: [data, features.vision, features.pretrained]
    outs: [artifacts/questions, artifacts/training_questions.json]

  train_graph:
    cmd: shrike run train_graph
    deps:
      - artifacts/stamps/train_graph.json
      - artifacts/annotations
      - artifacts/features
      - artifacts/training_questions.json
      - corrections
    params: [model, train_graph, annotate.instruments, clip.segments]
    outs:
      - artifacts/graph_model
      - artifacts/curves/train_graph

  train_answer:
    cmd: shrike run train_answer
    deps:
      - artifacts/stamps/train_answer.json
      - artifacts/features
      - artifacts/training_questions.json
      - artifacts/graph_model
      - artifacts/annotations
      - corrections
    params: [model, train_answer, features, clip.segments, annotate]
    outs:
      - artifacts/answer_model
      - artifacts/curves/train_answer

  evaluate:
    cmd: shrike run evaluate
    deps:
      - artifacts/stamps/evaluate.json
      - artifacts/answer_model
      - artifacts/features
      - artifacts/questions
      - artifacts/annotations
      - corrections
    outs:
      - artifacts/evaluation/predictions
      - artifacts/evaluation/details.json
      - artifacts/evaluation/by_type.json
    metrics:
      - artifacts/evaluation/metrics.json: {cache: false}

  report:
    cmd: shrike run report
    deps:
      - artifacts/stamps/report.json
      - artifacts/clips
      - artifacts/annotations
      - artifacts/features
      - artifacts/questions
      - artifacts/answer_model
      - artifacts/evaluation/predictions
      - artifacts/evaluation/details.json
      - corrections
    outs: [artifacts/report]

plots:
  - artifacts/curves/train_graph/plots/metrics: {x: step, x_label: epoch}
  - artifacts/curves/train_answer/plots/metrics: {x: step, x_label: epoch}
  - artifacts/evaluation/by_type.json:
      template: bar_horizontal
      x: accuracy
      y: type
      title: Accuracy (%) by question type
