# For an Orin Nano or a robot without a GPU: `--preset fast`.
window: 0.55
student:
  tokens: 190
  steps: 4500
  views: 4000
  architecture:
    widths: [24, 48, 96, 160]
    depth: 2
