# A sanitizer's finding must abort. By default it exits with status 1, as an ordinary error does, or
# even goes on.
export ASAN_OPTIONS=abort_on_error=1:handle_sigill=1:quarantine_size_mb=32:allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1:halt_on_error=1:abort_on_error=1
export LSAN_OPTIONS=suppressions=${BASH_SOURCE[0]%/*}/leaks.supp:print_suppressions=0
