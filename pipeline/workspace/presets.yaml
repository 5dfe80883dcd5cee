# Each preset lists only what it changes in params.yaml. Several can be laid over one another.

paper: {}

laptop: &laptop
  data.train: train
  data.val: val
  data.tests: {test: test}
  annotate.backend: zero_shot
  features.vision: ViT-B-32-quickgelu
  features.audio: logmel
  # On a few dozen videos, the paper's schedule is ten steps, in which the decoder learns nothing.
  train_graph.epochs: 40
  train_graph.batch_size: 8
  train_graph.learning_rate: 3.0e-4
  train_graph.decay_every: 30

demo:
  <<: *laptop
  model.width: 128
  model.heads: 4
  train_graph.learning_rate: 1.0e-3
  train_answer.epochs: 12
  train_answer.learning_rate: 5.0e-4

plus:
  model.token_geometry: true
  model.loudness: true
  model.standardise: true
  train_graph.decay: cosine
  train_answer.decay: cosine
