# Every script of a test starts with this. $WORLD is the test's scratch folder.
set -eu

# Notes that something happened, for World::count and Background::reaches.
mark() { echo >>"$WORLD/marks/$1"; }

# How often it has happened.
count() { cat "$WORLD/marks/$1" 2>/dev/null | wc -l | tr -d ' '; }

# Waits for a mark. Gives up when the test is over, so that nothing outlives it.
await() {
    until [ -e "$WORLD/marks/$1" ]; do
        [ -d "$WORLD/marks" ] || exit 99
        sleep 0.05
    done
}

# Writes a verifier's report: the verdict, then any more JSON members.
verdict() {
    printf '{"head": "%s", "verdict": "%s"%s}' "$PROGRESSION_HEAD" "$1" "${2:+, $2}" >"$PROGRESSION_REPORT"
}
