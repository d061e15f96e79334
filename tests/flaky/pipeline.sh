#!/bin/bash
# Fails about half of the time. Its stages start processes at the same moment.
file=$(mktemp)
echo "$RANDOM $BASHPID $(date +%s.%N)" |
    { sh -c 'echo $$'; cat; tr -dc 0-9 </dev/urandom | head -c 12; } |
    { sh -c 'echo $$'; shuf; } | tee "$file"
echo "$file"
((RANDOM % 2))
