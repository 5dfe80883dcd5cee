# Each preset lists only what it changes in params.yaml. Several can be laid over one another.

paper: {}

plus: &plus
  train_answer.network: plus
  model.token_geometry: true
  model.loudness: true
  model.standardise: true
  train_graph.decay: cosine
  train_answer.decay: cosine

laptop: &laptop
  <<: *plus
  data.train: train
  data.val: val
  data.tests: {test: test}
  annotate.backend: zero_shot
  features.vision: ViT-B-32-quickgelu
  features.audio: logmel
  model.width: 128
  model.heads: 4
  # On a few dozen videos, the paper's schedule is ten steps, in which the decoder learns nothing.
  train_graph.epochs: 20
  train_graph.batch_size: 8
  train_graph.learning_rate: 1.0e-3
  train_graph.decay_every: 15
  train_answer.together: 8
  train_answer.epochs: 8
  train_answer.learning_rate: 5.0e-4
  train_answer.decay_every: 6

demo:
  <<: *laptop
  annotate.model: ViT-B-32-quickgelu  # Drawings are easy to name, and this is downloaded anyway.
  train_answer.epochs: 12
