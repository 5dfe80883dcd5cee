# videos ── clip ─┬─ annotate ──┐
#                 └─ extract ───┤
# corrections ──────────────────┼─ train_graph ── train_answer ── evaluate ── report
# questions ─ encode_questions ─┘
#
# Each stage depends on its own code, through the links in .shrike/code.

stages:
  link_code:  # gives a fresh clone those links
    cmd: shrike run link_code
    outs:
      - .shrike/code/linked: {cache: false}

  clip:
    cmd: shrike run clip
    deps:
      - ${data.videos}
      - .shrike/code/linked
      - .shrike/code/features/video
      - .shrike/code/pipeline/data/videos.py
      - .shrike/code/pipeline/stages/clip.py
    params: [clip]
    outs: [artifacts/clips]

  annotate:
    cmd: shrike run annotate
    deps:
      - artifacts/clips
      - .shrike/code/annotation
      - .shrike/code/features/encoders
      - .shrike/code/pipeline/stages/annotate.py
    params: [annotate]
    outs: [artifacts/annotations]

  extract:
    cmd: shrike run extract
    deps:
      - artifacts/clips
      - ${data.features}
      - .shrike/code/features/encoders
      - .shrike/code/features/extractor.py
      - .shrike/code/features/loudness.py
      - .shrike/code/features/stored.py
      - .shrike/code/pipeline/data/npy.py
      - .shrike/code/pipeline/stages/extract.py
    params: [features]
    outs: [artifacts/features]

  encode_questions:
    cmd: shrike run encode_questions
    deps:
      - ${data.questions}
      - .shrike/code/linked
      - .shrike/code/features/encoders
      - .shrike/code/pipeline/data/questions.py
      - .shrike/code/pipeline/data/rows.py
      - .shrike/code/pipeline/data/splits.py
      - .shrike/code/pipeline/stages/encode_questions.py
    params: [data, features.vision, features.pretrained]
    outs: [artifacts/questions]

  train_graph:
    cmd: shrike run train_graph
    deps:
      - artifacts/annotations
      - artifacts/features
      - artifacts/questions
      - corrections
      - .shrike/code/models
      - .shrike/code/annotation/corrections.py
      - .shrike/code/annotation/parser.py
      - .shrike/code/annotation/quality.py
      - .shrike/code/pipeline/data/graphs.py
      - .shrike/code/pipeline/training
      - .shrike/code/pipeline/stages/train_graph.py
    params: [model, train_graph, annotate.instruments]
    outs:
      - artifacts/graph_model
      - artifacts/curves/train_graph

  train_answer:
    cmd: shrike run train_answer
    deps:
      - artifacts/features
      - artifacts/questions
      - artifacts/graph_model
      - .shrike/code/models
      - .shrike/code/pipeline/training
      - .shrike/code/pipeline/stages/train_answer.py
    params: [model, train_answer]
    outs:
      - artifacts/answer_model
      - artifacts/curves/train_answer

  evaluate:
    cmd: shrike run evaluate
    deps:
      - artifacts/answer_model
      - artifacts/features
      - artifacts/questions
      - .shrike/code/models
      - .shrike/code/pipeline/data/questions.py
      - .shrike/code/pipeline/scoring
      - .shrike/code/pipeline/training
      - .shrike/code/pipeline/stages/evaluate.py
    outs:
      - artifacts/evaluation/predictions
      - artifacts/evaluation/details.json
      - artifacts/evaluation/by_type.json
    metrics:
      - artifacts/evaluation/metrics.json: {cache: false}

  report:
    cmd: shrike run report
    deps:
      - artifacts/clips
      - artifacts/annotations
      - artifacts/features
      - artifacts/questions
      - artifacts/answer_model
      - artifacts/evaluation/predictions
      - artifacts/evaluation/details.json
      - corrections
      - .shrike/code/models
      - .shrike/code/pipeline/answering
      - .shrike/code/pipeline/data/graphs.py
      - .shrike/code/pipeline/inspection/graphs.py
      - .shrike/code/pipeline/report
      - .shrike/code/pipeline/scoring
      - .shrike/code/pipeline/stages/report.py
    outs: [artifacts/report]

plots:
  - artifacts/curves/train_graph/plots/metrics: {x: step, x_label: epoch}
  - artifacts/curves/train_answer/plots/metrics: {x: step, x_label: epoch}
  - artifacts/evaluation/by_type.json:
      template: bar_horizontal
      x: accuracy
      y: type
      title: Accuracy (%) by question type
