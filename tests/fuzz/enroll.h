/* Put before a filter's source, this turns its main into a constructor that hands the command to
 * the fuzzer, so that one program holds every filter. */
#include "base/command.h"

int fuzz_enroll(const cd_command *command, int argc, char **argv);

#define cd_command_main fuzz_enroll
#define main __attribute__((constructor)) static enroll
