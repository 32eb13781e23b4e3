name: Publish

# No trigger here can run a fork's code. Keep it so: this workflow uses the GPU runner.
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
  release:
    types: [published]

permissions: {}

concurrency:
  group: publish

jobs:
  book:
    runs-on: ${{ vars.GPU_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 240
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Retrain from nothing, compare with the stored runs, and build
        if: vars.GPU_RUNNER != ''
        run: make regenerate
      - name: Keep the fresh runs, above all if they failed the comparison
        if: ${{ !cancelled() && vars.GPU_RUNNER != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: runs
          path: _build/runs
      - name: Build from the stored runs
        if: vars.GPU_RUNNER == ''
        run: make book
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  pages:
    needs: book
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
