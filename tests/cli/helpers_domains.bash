# For the tests that write lrt's results by hand: `load helpers_domains`.

# import_tested <TABLE: a stream in which the table's domain, significant and so on are lrt's. import
# takes them so only when all eight stand beside a state, so the others are added and dropped again.
import_tested() {
    local table name titles='' cells='' added=()
    table=$(cat)
    for name in state domain size lambda p_chisq q_chisq score q significant; do
        [[ $'\t'${table%%$'\n'*}$'\t' = *$'\t'$name$'\t'* ]] || titles+="\t$name" cells+='\t1' added+=("$name")
    done
    sed "1s/\$/$titles/; 2,\$s/\$/$cells/" <<<"$table" | chromdom import -q |
        chromdom select -q --drop "$(IFS=,; echo "${added[*]}")"
}
