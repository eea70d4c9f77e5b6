/* A scenario, through its plan to a short, audited replay. Its "model", "gpu", "profile" and
 * "draft_model" may be objects, which stand for files of that content. */
#include <math.h>
#include <string.h>

#include "scenarios/launch/write.h"
#include "tests/fuzz/blank.h"
#include "tests/fuzz/fuzz.h"

/* Every replay must be quick, so that a slow one is a finding. */
enum {
    REQUESTS = 6,
    MAX_TOKENS = 300,
    MAX_REPLICAS = 16
};

static const char *const FILE_KEYS[] = {"model", "gpu", "profile", "draft_model"};

static void close_file(void *file)
{
    fclose(file);
}

static bool move_to_files(Arena *arena, cJSON *document, const char **paths)
{
    for (size_t i = 0; i < COUNT_OF(FILE_KEYS); i++) {
        const cJSON *content = json_at(document, FILE_KEYS[i]);
        if (cJSON_IsObject(content)) {
            FILE *file = arena_defer(arena, close_file, tmpfile());
            REQUIRE(fputs(json_print(arena, content, false), file) >= 0 && fflush(file) == 0);
            paths[i] = text_format(arena, "/dev/fd/%d", fileno(file));
            cJSON_DeleteItemFromObjectCaseSensitive(document, FILE_KEYS[i]);
        }
    }
    const char *rest = json_print(arena, document, false);
    return names_no_path(rest) && strstr(rest, "\"-\"") == NULL;
}

static bool load(Arena *arena, cJSON *document, Scenario *scenario, KvsimError *error)
{
    const char *paths[COUNT_OF(FILE_KEYS)] = {0};
    if (!move_to_files(arena, document, paths) ||
        !scenario_load_json(scenario, document, NOWHERE, error)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(FILE_KEYS); i++) {
        REQUIRE(paths[i] == NULL || scenario_set(scenario, FILE_KEYS[i], paths[i], error));
    }
    return true;
}

/* Two conversations that take turns, on three adapters and at two priorities. */
typedef struct {
    int32_t given;
    KvsimSegment segment;
} Turns;

static KvsimNext next_turn(void *context, KvsimRequest *request, KvsimError *error)
{
    (void)error;
    Turns *turns = context;
    const int32_t turn = ++turns->given;
    const int32_t prompt_tokens = turn * MAX_TOKENS / REQUESTS;
    turns->segment = (KvsimSegment){turn % 2, prompt_tokens};
    *request = (KvsimRequest){.id = turn,
                              .arrival_ns = turn * NS_PER_S / 100,
                              .prompt_tokens = prompt_tokens,
                              .output_tokens = 40,
                              .priority = turn % 2,
                              .adapter = turn % 3,
                              .segments = &turns->segment,
                              .segment_count = 1};
    return turn <= REQUESTS ? KVSIM_NEXT_REQUEST : KVSIM_NEXT_END;
}

static bool rewind_turns(void *context, KvsimError *error)
{
    (void)error;
    *(Turns *)context = (Turns){0};
    return true;
}

static void replay(const KvsimConfig *config)
{
    KvsimError error;
    const KvsimSource source = {&(Turns){0}, next_turn, rewind_turns};
    KvsimResult *result = kvsim_run(config, &source, NULL, &error);
    REQUIRE(result != NULL || strstr(error.message, "a fault in kvsim") == NULL);
    if (result != NULL) {
        REQUIRE(result->requests.completed <= REQUESTS);
        REQUIRE(isfinite(result->latency_s.max) && result->latency_s.max >= result->ttft_s.max);
        REQUIRE(result->ttft_s.mean >= 0);
    }
    kvsim_result_free(result);
}

static bool is_small(const KvsimConfig *config)
{
    return config == NULL ||
           (config->fleet.replicas <= MAX_REPLICAS && config->data_parallel_size <= MAX_REPLICAS &&
            config->fleet.autoscaler.min_replicas <= MAX_REPLICAS &&
            config->fleet.autoscaler.max_replicas <= 100);
}

static void fuzz_one(Arena *arena, char *text, size_t length)
{
    KvsimError error;
    cJSON *document = NULL;
    Plan plan;
    if (!json_parse(arena, "input", text, length, &document, &error)) {
        return;
    }
    Scenario *scenario = blank_scenario(arena);
    if (load(arena, document, scenario, &error) && plan_configure(arena, scenario, &plan, &error) &&
        is_small(&plan.config) && is_small(plan.config.prefill)) {
        hardware_describe(arena, &plan.hardware, json_object(arena));
        REQUIRE(launch_lines(arena, &plan)[0] != '\0');
        plan.config.check_invariants = true;
        replay(&plan.config);
    }
}
