# Completion of `git progression` for fish. The program itself says what can come next.
function __git_progression_offers
    set -l before (commandline -opc)
    set -l typed (commandline -ct)
    if set -l at (contains -i -- progression $before)
        set before $before[$at..]
    end
    set -l offers (git-progression complete -- $before[2..] "$typed" 2>/dev/null)
    if set -q offers[1]
        string join \n -- $offers
    else
        __fish_complete_path "$typed"
    end
end

complete -c git-progression -f -a '(__git_progression_offers)'
# Not every release of fish hands a subcommand of git to the line above.
complete -c git -n '__fish_seen_subcommand_from progression' -f -a '(__git_progression_offers)'
