#include "scenarios/parse/options.h"

#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/text.h"

#define ENTRY(group) extern const OptionGroup group;
#include "registry/OptionGroup.inc"
#undef ENTRY

static const OptionGroup *const groups[] = {
#define ENTRY(group) &(group),
#include "registry/OptionGroup.inc"
#undef ENTRY
};

bool option_is_named(const Option *option, const char *name)
{
    return names_match(option->name, name) ||
           (option->alias != NULL && names_match(option->alias, name));
}

const char *option_key(Arena *arena, const Option *option)
{
    return name_as_key(arena, option->name);
}

const Option *option_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (size_t j = 0; j < groups[i]->count; j++) {
            if (option_is_named(&groups[i]->options[j], name)) {
                return &groups[i]->options[j];
            }
        }
    }
    return NULL;
}

static bool is_selected(OptionRow row, const char *word)
{
    if (text_starts_with(word, "--")) {
        return option_is_named(row.option, word + 2);
    }
    return strcmp(word, "*") == 0 || strcmp(word, row.group->name) == 0 ||
           (row.group->sets != NULL && words_include(row.group->sets, ' ', word));
}

static bool holds_name(const OptionRows *rows, const char *name)
{
    for (size_t i = 0; i < rows->count; i++) {
        const char *held = rows->items[i].option->name;
        if (held[0] == name[0] && strcmp(held, name) == 0) {
            return true;
        }
    }
    return false;
}

static void add_rows(Arena *arena, OptionRows *rows, const char *word)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (size_t j = 0; j < groups[i]->count; j++) {
            const OptionRow row = {groups[i], &groups[i]->options[j]};
            if (is_selected(row, word) && !holds_name(rows, row.option->name)) {
                VECTOR_PUSH(arena, rows, row);
            }
        }
    }
}

static void remove_rows(OptionRows *rows, const char *word)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (!is_selected(rows->items[i], word)) {
            rows->items[kept++] = rows->items[i];
        }
    }
    rows->count = kept;
}

OptionRows options_select(Arena *arena, const char *selection)
{
    OptionRows rows = {0};
    size_t count = 0;
    char **words = text_split(arena, selection, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        if (words[i][0] == '!') {
            remove_rows(&rows, words[i] + 1);
        } else {
            add_rows(arena, &rows, words[i]);
        }
    }
    return rows;
}
