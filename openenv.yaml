spec_version: 1
name: voice-authenticity
version: 0.1.0
description: Investigate, step by step, whether a recording is a human or a synthetic voice.
type: space
runtime: docker # The image runs `voiceenv up`.
port: 7860

# Pass one as task_name to a reset. This file describes the classic game; GET /describe also lists the case tasks.
tasks:
  - name: clean_detection
    difficulty: easy
  - name: compressed_detection
    difficulty: medium
  - name: adversarial_detection
    difficulty: hard
  - name: streaming_detection
    difficulty: medium_hard
  - name: phonecall_detection
    difficulty: extreme
  - name: realtime_detection
    difficulty: realtime

validation:
  reward:
    range: [0.05, 0.95] # Of a step in the default mode, shaped.
    floor_margin: 0.1
  resources:
    cpu: 1.0
    memory_mb: 1024
    disk_mb: 1024
    episode_timeout_s: 60.0
  capabilities:
    verifier:
      kind: reward_channel
    declared_tools:
      - request_temporal_features
      - request_spectral_features
      - request_comparison
      - analyze_evidence
      - final_classify
  types:
    tags: [audio, classification]
