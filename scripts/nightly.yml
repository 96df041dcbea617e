# A night as a GitHub Actions matrix. Copy it to .github/workflows/ in the repository that holds
# the shaders, with `nightly` and `nightly-history` in scripts/ and the commands in nightly.txt.
#
# The runners need shaderbug and tonight's compiler on PATH. The reports name private shaders, so
# keep the repository private.
name: Nightly shader triage

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

# One night at a time, so that each starts from the history that the one before left.
concurrency: nightly-triage

permissions:
  contents: read

jobs:
  shard:
    runs-on: [self-hosted, linux]
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: scripts/nightly-history fetch night
      - run: scripts/nightly ${{ matrix.shard }}/${{ strategy.job-total }} nightly.txt night
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: night/shards/${{ matrix.shard }}/shard.json
          overwrite: true

  merge:
    needs: shard
    # After a lost shard, the report has all the others, and says which is missing.
    if: ${{ !cancelled() }}
    runs-on: [self-hosted, linux]
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: night/shards
      - id: history
        run: scripts/nightly-history fetch night
      - run: scripts/nightly merge nightly.txt night
      - if: always() && hashFiles('night/report/summary.md') != ''
        run: cat night/report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: always() && steps.history.outcome == 'success'
        run: scripts/nightly-history push night
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: night/report
          overwrite: true
