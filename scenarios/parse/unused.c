#include "scenarios/parse/unused.h"

#include "scenarios/parse/words.h"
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

void warn_of_unused(const Scenario *scenario, const char *names, const char *feature, Notes *notes)
{
    size_t count = 0;
    char **name = text_split(notes->arena, names, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        if (scenario_given(scenario, name[i])) {
            notes_warn(notes, "--%s has no effect without %s.", name[i], feature);
        }
    }
}

void warn_of_replay_options(const Scenario *scenario, const char *used, Notes *notes)
{
    const OptionRows rows =
        options_select(notes->arena, "replay !hardware !engine !lora !speculation");
    for (size_t i = 0; i < rows.count; i++) {
        const char *name = rows.items[i].option->name;
        if (!words_include(used, ' ', name)) {
            warn_of_unused(scenario, name, "requests to replay", notes);
        }
    }
}
