# Completion of `git progression` for fish. The program itself says what can come next.
function __git_progression_offers
    set -l before (commandline -opc)
    set -l typed (commandline -ct)
    set -l offers (git-progression complete -- $before[2..] "$typed" 2>/dev/null)
    if set -q offers[1]
        string join \n -- $offers
    else
        __fish_complete_path "$typed"
    end
end

complete -c git-progression -f -a '(__git_progression_offers)'
