# Copy this to .github/workflows/, and make its job a required status of the base branch.
# Set the repository variables PROGRESSION_SOURCE and PROGRESSION_COMMIT to the git URL and the
# commit of git-progression that you trust.
name: progression

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      # Before the checkout, so that no file of the candidate can steer the build.
      - name: Install git-progression
        env:
          SOURCE: ${{ vars.PROGRESSION_SOURCE }}
          COMMIT: ${{ vars.PROGRESSION_COMMIT }}
        run: cargo install --locked --git "$SOURCE" --rev "$COMMIT" git-progression

      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Audit the commit
        env:
          BASE: ${{ github.base_ref || github.ref_name }}
          COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
        run: |
          git remote set-head origin --auto
          git progression audit --branch "$BASE" --commit "$COMMIT"
