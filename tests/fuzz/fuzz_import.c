/* The files of `kvsim import`, parted by form feeds. What is read must make a scenario that loads
 * and a workload that is valid, and what is refused must say why. */
#include "scenarios/import/files.h"
#include "scenarios/import/measured_workload.h"
#include "tests/fuzz/fuzz.h"
#include "traces/generator/workload.h"

enum {
    MAX_FILES = 6
};

static void fuzz_one(Arena *arena, char *text, size_t length)
{
    (void)length;
    size_t count = 0;
    char **texts = text_split(arena, text, '\f', &count);
    ServerFile files[MAX_FILES];
    count = MIN(count, (size_t)MAX_FILES);
    for (size_t i = 0; i < count; i++) {
        const char *name = text_format(arena, "file-%zu", i);
        files[i] = (ServerFile){
            .path = name, .name = name, .text = texts[i], .modified_s = 60.0 * (double)i};
    }
    Server *server = server_create(arena);
    ServerEvidence evidence;
    KvsimError error = {0};
    if (!server_files_read(server, files, count, 0, &evidence, &error)) {
        REQUIRE(error.status == KVSIM_BAD_INPUT && error.message[0] != '\0');
        return;
    }
    REQUIRE(scenario_load_json(scenario_create(arena, "replay"), server_scenario(arena, server),
                               NULL, &error));
    const cJSON *document =
        evidence.traffic.requests > 0
            ? measured_workload(server, &evidence.traffic,
                                server_number(server, "max_model_len", KVSIM_MAX_TOKENS))
            : NULL;
    Workload workload;
    REQUIRE(json_at(document, "arrivals") == NULL ||
            workload_read(arena, document, &workload, &error));
}
