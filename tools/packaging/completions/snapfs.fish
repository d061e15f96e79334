# Completion of snapfs for fish. The program itself says what may stand where.

function __snapfs_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    command $words[1] __complete $words[2..] "$typed" 2>/dev/null
    or __fish_complete_path (string replace --regex -- '^--[^=]+=' '' "$typed")
end

complete --command snapfs --no-files --arguments '(__snapfs_complete)'
# Fish offers no argument for a word that starts with a dash, unless the command has some option.
complete --command snapfs --long-option help --description 'describe the command'
