/* `list options`: the option table itself, for scripts and editors. */
#include "analysis/cli/help.h"

static bool list_options(const Study *study, cJSON **result, KvsimError *error)
{
    (void)error;
    Arena *arena = study->arena;
    *result = result_create(arena, "list options", NULL);
    cJSON *options = json_add_array(arena, *result, "options");
    const OptionRows rows = options_select(arena, "replay *");
    for (size_t i = 0; i < rows.count; i++) {
        const Option *option = rows.items[i].option;
        cJSON *object = json_add_object(arena, options, NULL);
        json_add_string(arena, object, "name", option->name);
        json_add_string(arena, object, "key", option_key(arena, option));
        json_add_string(arena, object, "group", rows.items[i].group->name);
        json_add_string(arena, object, "usage", help_option_usage(arena, option));
        json_add_string(arena, object, "default", option->default_text);
        json_add_bool(arena, object, "repeatable", (option->flags & OPTION_REPEATABLE) != 0);
        json_add_bool(arena, object, "takes_json", option->type == OPTION_JSON);
        json_add_string(arena, object, "help", help_option_text(arena, option));
    }
    return true;
}

static void render_options(Page *page, const cJSON *result)
{
    Table *table = table_create(page);
    table_align_left(table, 1);
    table_row(table, "scenario key");
    table_cell(table, "meaning");
    const cJSON *options = json_at(result, "options");
    const cJSON *option = NULL;
    cJSON_ArrayForEach (option, options) {
        table_row(table, "%s", json_string_at(option, "key", ""));
        table_cell(table, "%s", json_string_at(option, "help", ""));
    }
    table_finish(table);
}

const Command command_list_options = {
    .name = "list options",
    .summary = "list the keys that a scenario file may have",
    .examples = "kvsim list options --json\n",
    .options = "output",
    .study = list_options,
    .render = render_options,
};
