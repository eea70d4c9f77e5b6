/* What `report` reads: any JSON, taken for the result of whichever study it names. */
#include <string.h>

#include "analysis/cli/command.h"
#include "analysis/render/html/document.h"
#include "tests/fuzz/fuzz.h"

/* The seeds' texts have '<' before a capital, which no tag of the page has. */
static void require_no_foreign_tag(const char *page)
{
    const char *end = strstr(page, "<script>");
    REQUIRE(end != NULL && strstr(end + 1, "<script>") == NULL);
    for (const char *at = strchr(page, '<'); at < end; at = strchr(at + 1, '<')) {
        REQUIRE((at[1] >= 'a' && at[1] <= 'z') || at[1] == '/' || at == page);
    }
}

static void fuzz_one(Arena *arena, char *text, size_t length)
{
    cJSON *result = NULL;
    if (!json_parse(arena, "input", text, length, &result, &(KvsimError){0})) {
        return;
    }
    const Command *command = command_find(json_string_at(result, "command", ""));
    if (command == NULL || command->page == NULL) {
        return;
    }
    const char *page = document_html(
        arena, &(Chapter){"<B>", result, command->options, command->render, command->page}, 1);
    REQUIRE(strlen(page) < MAX_DOCUMENT_BYTES);
    require_no_foreign_tag(page);
}
