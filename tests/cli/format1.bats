#!/usr/bin/env bats
# Every release must open these files of format 1, which version 0.1.0 wrote. Never make them anew.
# The stream holds simulated records in every packing, compressed and plain, and carries the model.
load helpers

STORED=$SOURCE/tests/data/format1

@test "a stored stream of format 1 gives the table that it was made from" {
    chromdom view "$STORED.crs" | cmp - "$STORED.tsv"
    same "$(chromdom view --format header "$STORED.crs" |
        jq -r '[.kind, .samples[], .chromosomes[], .columns[].role] | join(" ")')" \
        "rows s1 s2 chr1 chr2 start end id strand signal signal signal signal signal state label"
}

@test "a stored model of format 1 finds the states, from its file and from the stream" {
    cut -f 1-11 "$STORED.tsv" | chromdom import -q -o records.crs
    for model in "$STORED.json" "$STORED.crs"; do
        chromdom decode -q --model "$model" records.crs | chromdom view | cmp - "$STORED.tsv"
    done
    same "$(chromdom view --format model "$STORED.crs" | jq -c '[.transition, .emissions[].parameters]')" \
        "$(jq -c '[.transition, .emissions[].parameters]' "$STORED.json")"
}
