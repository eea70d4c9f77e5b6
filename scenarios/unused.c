#include "scenarios/unused.h"

#include "sim/base/text.h"

bool refuse_unused(Arena *arena, const Scenario *scenario, const char *names, const char *reason,
                   KvsimError *error)
{
    size_t count = 0;
    char **name = text_split(arena, names, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        if (scenario_given(scenario, name[i])) {
            return FAIL(error, "--%s %s", name[i], reason);
        }
    }
    return true;
}
