#include "analysis/common/provenance.h"

#include <sys/stat.h>

#include "scenarios/parse/files.h"
#include "scenarios/parse/words.h"
#include "sim/base/hash.h"

bool provenance_names_traffic(const char *key)
{
    return words_include("trace preset workload like lengths_from mix", ' ', key);
}

uint64_t provenance_file_checksum(Arena *arena, const char *path)
{
    Arena *scratch = arena_child(arena);
    path = path_of_document(scratch, path);
    struct stat status;
    Text content = {.arena = scratch};
    const bool is_read = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                         file_read(scratch, path, &content, &(KvsimError){0});
    const uint64_t checksum = is_read ? hash_text(text_string(&content), content.length) : 0;
    arena_destroy(scratch);
    return checksum;
}

void provenance_add_files(Arena *arena, const Scenario *scenario, cJSON *result)
{
    const OptionRows *rows = scenario_rows(scenario);
    cJSON *files = NULL;
    for (size_t i = 0; i < rows->count; i++) {
        const Option *option = rows->items[i].option;
        if (!option_may_name_file(option) ||
            (option->flags & (OPTION_NO_ECHO | OPTION_REPEATABLE)) != 0) {
            continue;
        }
        const char *key = option_key(arena, option);
        const char *path = scenario_text(scenario, option->name);
        const uint64_t checksum = path != NULL && path[0] == '/' && !provenance_names_traffic(key)
                                      ? provenance_file_checksum(arena, path)
                                      : 0;
        if (checksum != 0) {
            files = files != NULL ? files : json_add_object(arena, result, "files");
            json_add_string(arena, files, key, checksum_text(arena, checksum));
        }
    }
}
