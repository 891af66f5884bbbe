# Completion of `git progression` for bash. The program itself says what can come next.

# Git's own completion calls the function of this name.
_git_progression() {
    local first=0 typed=${COMP_WORDS[COMP_CWORD]} word
    while ((first < COMP_CWORD)) && [[ ${COMP_WORDS[first]} != *progression ]]; do
        first=$((first + 1))
    done
    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        COMPREPLY+=("$word ")
    done < <(git-progression complete -- "${COMP_WORDS[@]:first+1:COMP_CWORD-first-1}" "$typed" 2>/dev/null)
}

complete -o default -o nospace -F _git_progression git-progression
