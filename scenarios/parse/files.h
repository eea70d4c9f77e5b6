/* Reading the small files that options name: scenarios, model configs, profiles and results. */
#ifndef SCENARIOS_PARSE_FILES_H
#define SCENARIOS_PARSE_FILES_H

#include "scenarios/parse/json_list.h"
#include "sim/base/text.h"

enum {
    LARGEST_DOCUMENT_BYTES = 64 << 20 /* but for results, which may be as large as kvsim writes */
};

/* The file's bytes as they are. "-" is standard input. */
bool file_read(Arena *arena, const char *path, Text *content, KvsimError *error);
/* The same as UTF-8 without a byte order mark, from UTF-8 or UTF-16. */
bool file_read_text(Arena *arena, const char *path, Text *content, KvsimError *error);
bool file_read_json(Arena *arena, const char *path, cJSON **document, KvsimError *error);
/* The same for a document that may hold a long list, whose items are shrunk as they are read. */
bool file_read_json_list(Arena *arena, const char *path, const JsonList *list, cJSON **document,
                         KvsimError *error);

NEVER_NULL const char *path_folder(Arena *arena, const char *path);
NEVER_NULL const char *path_base(const char *path);
/* `path` as seen from `folder`; NULL is the current one. */
NEVER_NULL const char *path_join(Arena *arena, const char *folder, const char *path);
/* The same, spelled one way from wherever it is reached. The file need not exist. */
NEVER_NULL const char *path_absolute(Arena *arena, const char *folder, const char *path);

/* The config.json in a model's folder. Any other path is left as it is. */
NEVER_NULL const char *path_of_document(Arena *arena, const char *path);

/* A checksum of content, as results show it. */
NEVER_NULL const char *checksum_text(Arena *arena, uint64_t checksum);

#endif
