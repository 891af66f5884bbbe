# Runs N clones of this repository, each of which takes tasks until none is ready.
# Copy it to .github/workflows/, add the steps that install your agents and tools, and set:
#
#   variables   PROGRESSION_SOURCE, PROGRESSION_COMMIT   the git URL and the commit of git-progression that you trust
#               PROGRESSION_EMAIL                        the email under which the runners act
#               PROGRESSION_ACCEPT_COMMANDS              "true" runs the checks of unsigned contracts
#   secrets     PROGRESSION_SIGNING_KEY                  with signers: the private SSH key of one with the role execute
#               ANTHROPIC_API_KEY, CODEX_API_KEY or GEMINI_API_KEY
name: progression runners

on:
  workflow_dispatch:
  schedule:
    - cron: "17 * * * *"

permissions:
  contents: write

concurrency: progression-runners

jobs:
  runner:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        # One entry for each clone.
        runner: [1, 2, 3, 4]
    steps:
      - name: Install git-progression
        env:
          SOURCE: ${{ vars.PROGRESSION_SOURCE }}
          COMMIT: ${{ vars.PROGRESSION_COMMIT }}
        run: cargo install --locked --git "$SOURCE" --rev "$COMMIT" git-progression

      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Set up the clone
        env:
          EMAIL: ${{ vars.PROGRESSION_EMAIL }}
          SIGNING_KEY: ${{ secrets.PROGRESSION_SIGNING_KEY }}
        run: |
          git remote set-head origin --auto
          git config user.name Runner
          git config user.email "$EMAIL"
          if [ -n "$SIGNING_KEY" ]; then
            (umask 077 && echo "$SIGNING_KEY" | grep . >"$RUNNER_TEMP/signing_key")
            git config gpg.format ssh
            git config user.signingKey "$RUNNER_TEMP/signing_key"
          fi

      - name: Take tasks
        # Under the job's own limit, so that the runner is told to stop and can give its tasks up.
        timeout-minutes: 330
        env:
          ACCEPT: ${{ vars.PROGRESSION_ACCEPT_COMMANDS == 'true' && 'yes' || '' }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
        run: |
          git-progression run --all --claim --jobs 2 ${ACCEPT:+--accept-commands} &
          trap 'kill $!; wait $! || true; exit' INT TERM
          # Exit 3 says that a task waits for someone, which is no failure of the runner.
          wait $! || [ $? = 3 ]
