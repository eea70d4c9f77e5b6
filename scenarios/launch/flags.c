#include "scenarios/launch/flags.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    MAX_FLAGS = 2000
};

static const char *next_name(const char *at)
{
    at += strcspn(at, " ");
    return at + (*at == ' ');
}

bool flag_is_among(const char *names, const char *flag)
{
    const size_t flag_bytes = strcspn(flag, ".");
    for (const char *at = names; *at != '\0'; at = next_name(at)) {
        const size_t bytes = strcspn(at, " *");
        if ((at[bytes] == '*' || bytes == flag_bytes) && strncmp(at, flag, bytes) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_known(const FlagTable *table, const char *name)
{
    return flag_is_among(table->modelled, name) || flag_is_among(table->kernels, name) ||
           flag_is_among(table->not_modelled, name) || flag_is_among(table->no_bearing, name);
}

static char *with_dashes(Arena *arena, const char *start, size_t length)
{
    char *name = text_copy(arena, start, length);
    for (char *at = strchr(name, '_'); at != NULL; at = strchr(at, '_')) {
        *at = '-';
    }
    return name;
}

static const char *without_alias(Arena *arena, const FlagTable *table, const char *name)
{
    const size_t length = strlen(name);
    for (const char *at = table->aliases; *at != '\0'; at = next_name(at)) {
        if (strncmp(at, name, length) == 0 && at[length] == '=') {
            return text_copy(arena, at + length + 1, strcspn(at + length + 1, " "));
        }
    }
    return name;
}

static ShellWords names_starting_with(Arena *arena, const FlagTable *table, const char *start,
                                      bool retired)
{
    const char *const lists[] = {table->modelled, table->kernels, table->not_modelled,
                                 table->no_bearing};
    ShellWords names = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const char *at = lists[i]; *at != '\0'; at = next_name(at)) {
            if (!text_starts_with(at, start)) {
                continue;
            }
            const char *name = text_copy(arena, at, strcspn(at, " "));
            if (flag_is_among(table->retired, name) == retired) {
                VECTOR_PUSH(arena, &names, name);
            }
        }
    }
    return names;
}

/* Python's argparse takes any start of a name that no other name has. */
static bool complete_name(Arena *arena, const FlagTable *table, const char **name,
                          KvsimError *error)
{
    if (is_known(table, *name) || **name == '\0') {
        return true;
    }
    ShellWords names = names_starting_with(arena, table, *name, false);
    if (names.count == 0) {
        names = names_starting_with(arena, table, *name, true);
    }
    if (names.count > 1) {
        return FAIL(error, "--%.60s could be --%s or --%s, so the engine refuses it; spell it out",
                    *name, names.items[0], names.items[1]);
    }
    *name = names.count == 1 ? names.items[0] : *name;
    return true;
}

/* The flag of a word such as --no-a_b or -sc.key=value, with its name not yet completed. */
static LaunchFlag flag_of_word(Arena *arena, const FlagTable *table, const char *word)
{
    const char *start = word + strspn(word, "-");
    const size_t length = strcspn(start, ".=");
    const char *name = with_dashes(arena, start, length);
    const char *equals = strchr(start, '=');
    if (text_starts_with(name, "no-")) {
        return (LaunchFlag){.name = name + 3, .value = "false"};
    }
    if (name[0] == 'O' && length == 2) { /* -O3 */
        return (LaunchFlag){.name = "optimization-level", .value = name + 1};
    }
    const char *keys = start + length + 1;
    return (LaunchFlag){.name = without_alias(arena, table, name),
                        .keys = start[length] == '.' ? text_copy(arena, keys, strcspn(keys, "="))
                                                     : NULL,
                        .value = equals != NULL ? equals + 1 : NULL};
}

/* Gives the flag its value from the words after it, and returns how many that took. */
static size_t take_value(Arena *arena, const FlagTable *table, LaunchFlag *flag,
                         const char *const *words, size_t count)
{
    const bool is_switch = flag->keys == NULL && (flag_is_among("enable-* disable-*", flag->name) ||
                                                  flag_is_among(table->switches, flag->name));
    size_t taken = 0;
    if (flag->value == NULL && count > 0 && !word_is_flag(words[0]) &&
        (!is_switch || word_is_boolean(words[0]))) {
        flag->value = words[taken++];
    }
    flag->value = flag->value != NULL ? flag->value : "true";
    if (flag_is_among(table->lists, flag->name)) {
        Text values = {.arena = arena};
        text_add(&values, "%s", flag->value);
        while (taken < count && !word_is_flag(words[taken])) {
            text_add(&values, " %s", words[taken++]);
        }
        flag->value = text_string(&values);
    }
    return taken;
}

static bool push_flag(Arena *arena, LaunchFlags *flags, LaunchFlag flag, KvsimError *error)
{
    if (flag.keys != NULL) {
        flag.name = text_format(arena, "%s.%s", flag.name,
                                with_dashes(arena, flag.keys, strlen(flag.keys)));
    }
    VECTOR_PUSH(arena, flags, flag);
    return flags->count <= MAX_FLAGS || FAIL(error, "it has over %d flags", MAX_FLAGS);
}

/* A list's items are named by their places. cJSON's limit on nesting bounds the recursion. */
static bool push_members(Arena *arena, LaunchFlags *flags, LaunchFlag flag, const cJSON *value,
                         KvsimError *error)
{
    if (!cJSON_IsObject(value) && !cJSON_IsArray(value)) {
        flag.value = json_as_typed(arena, value);
        return cJSON_IsNull(value) || push_flag(arena, flags, flag, error);
    }
    int place = 0;
    for (const cJSON *item = value->child; item != NULL; item = item->next, place++) {
        const char *key = item->string != NULL ? item->string : text_format(arena, "%d", place);
        LaunchFlag member = flag;
        member.keys = flag.keys != NULL ? text_format(arena, "%.200s.%s", flag.keys, key) : key;
        if (!push_members(arena, flags, member, item, error)) {
            return false;
        }
    }
    return true;
}

static bool add_flag(Arena *arena, const FlagTable *table, LaunchFlag flag, LaunchFlags *flags,
                     KvsimError *error)
{
    if (!flag_is_among(table->objects, flag.name) ||
        flag.value[strspn(flag.value, " \t\r\n")] != '{') {
        return push_flag(arena, flags, flag, error);
    }
    cJSON *object = NULL;
    return json_parse(arena, text_format(arena, "--%s", flag.name), flag.value, strlen(flag.value),
                      &object, error) &&
           push_members(arena, flags, flag, object, error);
}

bool flags_read(Arena *arena, const FlagTable *table, const char *const *words, size_t count,
                LaunchFlags *flags, KvsimError *error)
{
    bool has_model = false;
    for (size_t i = 0; i < count; i++) {
        LaunchFlag flag = {.name = "model", .value = words[i]};
        if (word_is_flag(words[i])) {
            flag = flag_of_word(arena, table, words[i]);
            if (!complete_name(arena, table, &flag.name, error)) {
                return false;
            }
            i += take_value(arena, table, &flag, words + i + 1, count - i - 1);
        } else if (has_model) {
            flag.name = STRAY_WORD;
        } else if (strchr(words[i], '=') != NULL && words[i][0] != '/') {
            continue;
        }
        has_model |= strcmp(flag.name, "model") == 0;
        if (!add_flag(arena, table, flag, flags, error)) {
            return false;
        }
    }
    return true;
}

bool flags_read_config(Arena *arena, const FlagTable *table, const cJSON *config, bool keeps_false,
                       LaunchFlags *flags, KvsimError *error)
{
    for (const cJSON *item = config->child; item != NULL; item = item->next) {
        LaunchFlag flag = flag_of_word(arena, table, item->string);
        if (cJSON_IsNull(item) || (cJSON_IsFalse(item) && (!keeps_false || flag.value != NULL))) {
            continue;
        }
        flag.value = flag.value != NULL ? flag.value : json_as_typed(arena, item);
        if (!complete_name(arena, table, &flag.name, error) ||
            !add_flag(arena, table, flag, flags, error)) {
            return false;
        }
    }
    return true;
}

size_t flag_length(Arena *arena, const FlagTable *table, const char *const *words, size_t count)
{
    LaunchFlag flag = flag_of_word(arena, table, words[0]);
    return is_known(table, flag.name) ? 1 + take_value(arena, table, &flag, words + 1, count - 1)
                                      : 0;
}
