#include "analysis/cli/command.h"

#include <string.h>

#define ENTRY(command) extern const Command command;
#include "registry/Command.inc"
#undef ENTRY

static const Command *const commands[] = {
#define ENTRY(command) &(command),
#include "registry/Command.inc"
#undef ENTRY
};

const Command *const *commands_all(size_t *count)
{
    *count = COUNT_OF(commands);
    return commands;
}

const Command *command_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0) {
            return commands[i];
        }
    }
    return NULL;
}
