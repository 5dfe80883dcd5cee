# Every setting, with its default: the recipe of the SHRIKE paper.
# Edit a value and run `dvc repro`; only the stages that read it run again.

data:
  videos: data/videos        # searched with its sub-folders; a video's id is its name less the ending
  questions: data/questions  # JSON, JSON Lines, CSV or .xlsx; a lone file here is split by video
  train: avqa-train          # file names in that folder; the ending may be left out
  val: avqa-val              # picks the best epoch; null keeps the last one
  tests:                     # any number of test sets, as name: file
    test: avqa-test
  split: files               # or video: pool those files and split them 70/10/20 by video
  features: data/features    # read only when features.imported is true

clip:
  decoder: pyav       # or decord (an extra)
  steps: 60           # one a second; a longer video gives this many, spread over its length
  segments: 10        # how many of the steps the decoder sees, and a language model annotates
  max_rejected: 0.05  # a stage fails at its end when a larger share of the videos failed

annotate:
  backend: minicpm      # minicpm, transformers, server or zero_shot
  model: null           # a hub name or a folder; null is the back end's own default
  revision: null        # null is the pinned revision of the default model, or else main
  detector: null        # zero_shot only: an OWL-ViT, by name or folder; null is the default one
  steps: auto           # which get a graph: segments or all; auto is all for zero_shot alone
  sound: true           # false sends the picture alone, for models without ears
  prompt: null          # your own instruction, as text; null is the built-in one
  instruments: null     # your own list; null is MUSIC-AVQA's 22
  max_triplets: 12      # in a language model's reply
  url: http://127.0.0.1:8000/v1  # server only; a key is read from SHRIKE_API_KEY
  constraint: auto      # server only: how to send the grammar; auto, vllm, llama_cpp or none
  server_command: null  # server only: started before the first request, stopped after the last

features:
  vision: ViT-L-14-quickgelu  # an open_clip ViT, or a folder in open_clip's layout
  pretrained: openai
  fit: whole            # resize the whole frame, or crop its centre as CLIP does
  tokens: 14            # left after token merging, the class token among them
  audio: vggish         # or logmel, which needs no download
  vggish_weights: null  # a local copy of the weights; null downloads the published ones
  precision: auto       # auto, fp32, fp16 or bf16; auto is half where the hardware is fast at it
  imported: false       # true reads TSPM's or QA-TIGER's .npy files from data.features instead

model:                   # what both networks share
  width: 512
  heads: 8
  dropout: 0.1
  scene_graph: true      # false answers without scene graphs (Table 3), and runs no annotator
  picture: true          # false hides the picture, as a control
  sound: true            # false hides the sound, as a control
  token_geometry: false  # beyond the paper: where each merged token lies, and its size
  loudness: false        # beyond the paper: each second's level
  standardise: false     # beyond the paper: scale each feature by its training mean and spread

train_graph:
  queries: 12          # triplets a segment
  layers: 3
  none_weight: 0.3     # of an empty slot in the loss
  shuffle: false       # true gives each video another's graphs, as a control
  epochs: 10
  batch_size: 32
  learning_rate: 1.0e-4
  decay: step          # step: times 0.1 every decay_every epochs; cosine: warm up, then fall to zero
  decay_every: 5
  precision: auto      # auto, fp32 or bf16
  seed: 0

train_answer:
  network: shrike      # plus also reads the annotator's graphs; or your own, as my_nets:MyNet
  arguments: {}        # keywords for your own network
  together: 1          # questions about one video that share a batch, and on a CPU most of its work
  top_k: 10            # triplets chosen in each segment
  experts: 7
  expert: kan          # kan, mlp (QA-TIGER's) or wide_mlp (as many weights as the KAN)
  epochs: 15
  batch_size: 32
  learning_rate: 1.0e-4
  decay: step
  decay_every: 9
  precision: auto
  seed: 0

run:                   # how the work is done; no change here makes a stage run again
  device: auto         # auto, cpu, cuda, cuda:N or mps
  workers: auto        # auto: a core each for clip, a GPU each for annotate and extract
  cluster: null        # a Dask scheduler's address, to share the work among machines
  frame_batch: auto    # frames that CLIP takes at once
  request_batch: 64    # segments that an annotator takes at once
  request_timeout: 120 # seconds to wait for a server's reply
  decode_timeout: 600  # seconds after which a decoder that is stuck on one file is stopped
  compile: auto        # auto: on a GPU, replay steps as a CUDA graph, and compile long runs;
                       # true: always compile; false: do neither
