/* YAML: what is read prints as JSON within the limits, and what is refused says where. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "traces/text/yaml.h"

static int depth_of(const cJSON *value)
{
    int depth = 0;
    for (const cJSON *item = value->child; item != NULL; item = item->next) {
        const int below = 1 + depth_of(item);
        depth = below > depth ? below : depth;
    }
    return depth;
}

static void fuzz_one(Arena *arena, char *text, size_t length)
{
    KvsimError error = {0};
    cJSON *documents = NULL;
    cJSON *again = NULL;
    if (yaml_parse(arena, "input", text, length, &documents, &error)) {
        const char *json = json_print(arena, documents, false);
        REQUIRE(depth_of(documents) <= YAML_MAX_DEPTH + 1);
        REQUIRE(json_parse(arena, "again", json, strlen(json), &again, &error));
    } else {
        REQUIRE(error.status == KVSIM_BAD_INPUT && strstr(error.message, "input: line ") != NULL);
    }
}
