# Moves the shell into the worktree that `git progression` makes, and out of one that it removes.
function git
    if test "$argv[1]" != progression
        command git $argv
        return
    end
    set -l top (command git rev-parse --show-toplevel 2>/dev/null)
    test -f "$top/.git"; or set top
    set -l common (command git rev-parse --path-format=absolute --git-common-dir 2>/dev/null)
    # The command is the first word that is neither a global flag nor its value.
    set -l words $argv[2..]
    while string match -q -- '-*' "$words[1]"
        string match -qr -- '^(--color|-[qv]*C)$' $words[1]; and set -e words[1]
        set -e words[1]
    end
    set -l code
    if contains -- "$words[1]" admit claim handoff
        set -l printed (command git $argv)
        set code $status
        string join \n -- $printed
        if test $code = 0; and test -n "$printed"; and test -e "$printed/.git"
            cd "$printed"
        end
    else
        command git $argv
        set code $status
    end
    # Cleanup leaves empty folders only so that this shell has somewhere to stand.
    if test -n "$top"; and not test -e "$top/.git"; and cd (string replace -r '/\.git$' '' -- $common)
        find $top -type d -empty -delete 2>/dev/null
    end
    return $code
end
