/* cd_option_set() is declared with the options, in base/command.h. */
#include "base/command.h"
