#include "scenarios/traffic/traffic_files.h"

#include <string.h>

#include "scenarios/parse/files.h"
#include "scenarios/traffic/trace_input.h"
#include "traces/generator/fit.h"
#include "traces/transforms/pipeline.h"

/* Adds the options that say how a trace is read, which are in the group of --trace. Returns the
 * first that the user gave, or NULL. */
static const char *echo_reading_options(Arena *arena, const Scenario *scenario, cJSON *object)
{
    const OptionRows *rows = scenario_rows(scenario);
    const Option *trace = option_find("trace");
    const char *given = NULL;
    for (size_t i = 0; i < rows->count; i++) {
        const OptionGroup *group = rows->items[i].group;
        const Option *option = rows->items[i].option;
        bool beside_trace = false;
        for (size_t k = 0; k < group->count; k++) {
            beside_trace |= &group->options[k] == trace;
        }
        if (beside_trace && option != trace) {
            scenario_echo_one(arena, scenario, option->name, object, option->name);
            given = given == NULL && scenario_given(scenario, option->name) ? option->name : given;
        }
    }
    return given;
}

static const char *file_key(const TrafficFiles *files, const char *path)
{
    cJSON *key = json_object(files->arena);
    json_add_string(files->arena, key, "path", path);
    if (files->files.count == 0) {
        echo_reading_options(files->arena, files->scenario, key);
    }
    return json_print(files->arena, key, false);
}

static void pass_on_messages(const TrafficFiles *files, const char *path, const TraceFacts *facts)
{
    const char *played = scenario_text(files->scenario, "trace");
    const char *label = played == path ? "" : text_format(files->arena, "%s: ", path_base(path));
    for (size_t i = 0; i < facts->warnings.count; i++) {
        notes_warn(files->notes, "%s%s", label, facts->warnings.items[i]);
    }
    for (size_t i = 0; i < facts->notes.count; i++) {
        notes_add(files->notes, "%s%s", label, facts->notes.items[i]);
    }
}

bool traffic_files_read(TrafficFiles *files, const char *path, const Trace **trace,
                        KvsimError *error)
{
    TrafficFile file = {.key = file_key(files, path)};
    for (size_t i = 0; files->earlier != NULL && i < files->earlier->files.count; i++) {
        if (strcmp(files->earlier->files.items[i].key, file.key) == 0) {
            file = files->earlier->files.items[i];
        }
    }
    if (file.trace == NULL) {
        Trace *loaded = NULL;
        if (files->files.count == 0
                ? !trace_input_load(files->arena, files->scenario, path, &loaded, error)
                : !trace_load(files->arena, path, &(TraceOptions){0}, &loaded, error)) {
            return false;
        }
        file.trace = loaded;
    }
    VECTOR_PUSH(files->arena, &files->files, file);
    pass_on_messages(files, path, trace_facts(file.trace));
    *trace = file.trace;
    return true;
}

bool traffic_files_fit(TrafficFiles *files, const char *path, const cJSON **workload,
                       KvsimError *error)
{
    TrafficOrigin origin = {0};
    if (!traffic_files_read(files, path, &origin.trace, error)) {
        return false;
    }
    TrafficFile *file = &files->files.items[files->files.count - 1];
    if (file->fitted == NULL) {
        const Pipeline plain = {.origins = &origin, .origin_count = 1};
        const KvsimSource source = pipeline_timed_source(files->arena, &plain);
        cJSON *fitted = NULL;
        if (!fit_workload(files->arena, &source, trace_facts(origin.trace)->coarse_step_ns, &fitted,
                          error)) {
            return false;
        }
        file->fitted = fitted;
    }
    *workload = file->fitted;
    return true;
}

bool traffic_files_check(const TrafficFiles *files, KvsimError *error)
{
    const char *given =
        echo_reading_options(files->arena, files->scenario, json_object(files->arena));
    return files->files.count > 0 || given == NULL ||
           FAIL(error, "--%s says how to read a trace, and this traffic is generated", given);
}
