#include "analysis/common/stored.h"

#include <string.h>

#include "scenarios/parse/files.h"
#include "scenarios/parse/words.h"

/* A run's members are five levels down: result, points, point, runs, run. */
static const char RUN_MEMBER_INDENT[] = "\n\t\t\t\t\t";

/* Metrics are a run's own numbers, its distributions, and those in these few objects. */
static bool is_detail(const cJSON *member)
{
    return member->child != NULL && json_at(member, "p95") == NULL &&
           !words_include("requests block_utilization cost slo active", ' ', member->string);
}

static void fold(Arena *scratch, cJSON *member)
{
    Text text = {.arena = scratch};
    const char *line = json_print(scratch, member, true);
    for (const char *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        text_add_bytes(&text, line, (size_t)(end - line));
        text_add_bytes(&text, RUN_MEMBER_INDENT, strlen(RUN_MEMBER_INDENT));
    }
    text_add_bytes(&text, line, strlen(line));
    /* The member changes in place, so that it keeps its key and its order. */
    cJSON *owner = json_object(scratch);
    cJSON *raw = json_attach(scratch, owner, "raw", cJSON_CreateRaw(text.bytes));
    cJSON_Delete(member->child);
    member->child = NULL;
    member->type = cJSON_Raw;
    member->valuestring = raw->valuestring;
    raw->valuestring = NULL;
}

static void shrink_runs(Arena *scratch, cJSON *point, SweepDetail detail)
{
    const cJSON *runs = json_at(point, "runs");
    cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        cJSON *next = NULL;
        for (cJSON *member = cJSON_IsObject(run) ? run->child : NULL; member != NULL;
             member = next) {
            next = member->next;
            if (is_detail(member) && detail == DROP_DETAIL) {
                cJSON_Delete(cJSON_DetachItemViaPointer(run, member));
            } else if (is_detail(member)) {
                fold(scratch, member);
            }
        }
    }
}

void sweep_point_fold(Arena *scratch, cJSON *point)
{
    shrink_runs(scratch, point, KEEP_DETAIL_AS_TEXT);
}

static void sweep_point_trim(Arena *scratch, cJSON *point)
{
    shrink_runs(scratch, point, DROP_DETAIL);
}

void sweep_point_append(Arena *arena, cJSON *points, const cJSON *point)
{
    cJSON *shared = json_add_object(arena, points, NULL);
    for (const cJSON *member = point->child; member != NULL; member = member->next) {
        if (member->child == NULL) {
            json_add_copy(arena, shared, member->string, member);
        } else {
            json_attach(arena, shared, member->string,
                        cJSON_IsArray(member) ? cJSON_CreateArrayReference(member->child)
                                              : cJSON_CreateObjectReference(member->child));
        }
    }
}

static bool result_load(Arena *arena, const char *path, SweepDetail detail, cJSON **result,
                        KvsimError *error)
{
    const JsonList points = {"points", detail == DROP_DETAIL ? sweep_point_trim : sweep_point_fold};
    if (!file_read_json_list(arena, path, &points, result, error)) {
        return false;
    }
    const double schema = json_number_at(*result, "schema", 0);
    if (schema < 1) {
        return FAIL(error, "%s is not a kvsim result; write one with --out", path);
    }
    if (schema > RESULT_SCHEMA) {
        return FAIL(error, "%s has schema %g, and this kvsim reads up to %d; use a newer kvsim",
                    path, schema, RESULT_SCHEMA);
    }
    return true;
}

bool results_load(const Study *study, SweepDetail detail, const StoredResult **results,
                  KvsimError *error)
{
    StoredResult *loaded = ARENA_ARRAY(study->arena, StoredResult, study->argument_count);
    for (size_t i = 0; i < study->argument_count; i++) {
        cJSON *json = NULL;
        if (!result_load(study->arena, study->arguments[i], detail, &json, error)) {
            return false;
        }
        loaded[i] = (StoredResult){study->arguments[i], json};
    }
    *results = loaded;
    return true;
}
