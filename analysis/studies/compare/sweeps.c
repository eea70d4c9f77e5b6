#include "analysis/studies/compare/sweeps.h"

#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/render/values.h"
#include "sim/base/hash.h"
#include "sim/base/text.h"

bool result_is_a_sweep(const StoredResult *result)
{
    return strcmp(json_string_at(result->json, "command", ""), "sweep") == 0;
}

static void add_run(Arena *arena, const cJSON *run, const char *name, cJSON *runs)
{
    cJSON *renamed = json_add_object(arena, runs, NULL);
    json_add_string(arena, renamed, "policy", name);
    for (const cJSON *member = run->child; member != NULL; member = member->next) {
        if (member->child != NULL) {
            json_attach(arena, renamed, member->string, cJSON_CreateObjectReference(member->child));
        } else if (cJSON_IsNumber(member)) {
            json_add_copy(arena, renamed, member->string, member);
        }
    }
}

static void add_point(Arena *arena, const cJSON *point, const char *policy, cJSON *runs)
{
    const char *place = text_format(arena, "point %.0f (%s)", json_number_at(point, "index", 0),
                                    show_values(arena, json_at(point, "values")));
    const cJSON *own = json_at(point, "runs");
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, own) {
        const char *name = policy_name_of(run);
        if (cJSON_IsObject(run) && (policy == NULL || strcmp(name, policy) == 0)) {
            add_run(arena, run,
                    policy != NULL ? place : text_format(arena, "%s at %s", name, place), runs);
        }
    }
}

const StoredResult *sweep_as_runs(Arena *arena, const StoredResult *sweep, const char *policy)
{
    static const char *const shared_keys[] = {"version", "config", "files", "plugins"};
    cJSON *result = json_object(arena);
    for (size_t i = 0; i < COUNT_OF(shared_keys); i++) {
        if (json_at(sweep->json, shared_keys[i]) != NULL) {
            json_add_copy(arena, result, shared_keys[i], json_at(sweep->json, shared_keys[i]));
        }
    }
    cJSON *runs = json_add_array(arena, result, "runs");
    uint64_t traces_hash = 0;
    const char *last_checksum = "";
    const cJSON *points = json_at(sweep->json, "points");
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        const char *checksum = json_string_at(point, "trace.checksum", last_checksum);
        if (strcmp(checksum, last_checksum) != 0) {
            traces_hash = hash_chain(traces_hash, hash_text(checksum, strlen(checksum)));
        }
        last_checksum = checksum;
        add_point(arena, point, policy, runs);
    }
    json_add_string(arena, json_add_object(arena, result, "trace"), "checksum",
                    text_format(arena, "%016llx", (unsigned long long)traces_hash));
    StoredResult *stored = ARENA_NEW(arena, StoredResult);
    *stored = (StoredResult){sweep->path, result};
    return stored;
}
