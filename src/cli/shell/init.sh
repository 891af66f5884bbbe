# Moves the shell into the worktree that `git progression` makes, and out of one that it removes.
function git {
    if [ "${1-}" != progression ]; then
        command git "$@"
        return
    fi
    local top common printed word code=0 skip=1
    # The command is the first word that is neither a global flag nor its value.
    for word in "$@"; do
        if [ -n "$skip" ]; then
            skip=
            continue
        fi
        case $word in
        --color | -C | -[qv]*C) skip=1 ;;
        -*) ;;
        *) break ;;
        esac
    done
    top=$(command git rev-parse --show-toplevel 2>/dev/null) && [ -f "$top/.git" ] || top=
    common=$(command git rev-parse --path-format=absolute --git-common-dir 2>/dev/null) || common=
    case $word in
    admit | claim | handoff)
        printed=$(command git "$@") || code=$?
        if [ -n "$printed" ]; then printf '%s\n' "$printed"; fi
        if [ "$code" = 0 ] && [ -n "$printed" ] && [ -e "$printed/.git" ]; then cd -- "$printed" || return; fi
        ;;
    *) command git "$@" || code=$? ;;
    esac
    # Cleanup leaves empty folders only so that this shell has somewhere to stand.
    if [ -n "$top" ] && [ ! -e "$top/.git" ] && cd -- "${common%/.git}"; then
        find "$top" -type d -empty -delete 2>/dev/null || true
    fi
    return "$code"
}
