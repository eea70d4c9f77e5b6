#include "scenarios/grid.h"

#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/text.h"

static const Option rows[] = {
    {.name = "vary",
     .type = OPTION_TEXT,
     .flags = OPTION_REPEATABLE,
     .unit = "KEY=VALUES",
     .help = "try an option at several values: gpu=h100-sxm,h200, replicas=1..8, "
             "rate-scale=0.5..2:0.25 or kv-blocks=1000..64000:x2; several are crossed"},
};
const OptionGroup options_vary = {"vary", "Points", NULL, rows, COUNT_OF(rows)};

const Axis *grid_axis(const Grid *grid, const char *name)
{
    for (size_t i = 0; i < grid->axes.count; i++) {
        if (option_is_named(grid->axes.items[i].option, name)) {
            return &grid->axes.items[i];
        }
    }
    return NULL;
}

/* As a flag does, an axis unsets the scenario file's options that it stands in for. */
static bool unset_replaced(Arena *arena, Scenario *scenario, const Option *option,
                           KvsimError *error)
{
    size_t count = 0;
    char **names = text_split(arena, option->replaces != NULL ? option->replaces : "", ' ', &count);
    for (size_t i = 0; i < count && names[i][0] != '\0'; i++) {
        size_t item_count = 0;
        const OptionValue *items = scenario_items(scenario, names[i], &item_count);
        if (item_count > 0 && items[0].folder != NULL &&
            !scenario_set(scenario, names[i], NULL, error)) {
            return false;
        }
    }
    return true;
}

static bool add_axis(Arena *arena, Grid *grid, const OptionValue *vary, KvsimError *error)
{
    Axis axis;
    if (!axis_parse(arena, grid->scenario, vary, &axis, error)) {
        return false;
    }
    if (grid_axis(grid, axis.option->name) != NULL) {
        return FAIL(error, "--vary names %s twice; give all of its values in one list",
                    axis.option->name);
    }
    grid->point_count *= axis.values.count;
    if (grid->point_count > MAX_POINTS) {
        return FAIL(error, "--vary gives more than %d points; take fewer values", MAX_POINTS);
    }
    VECTOR_PUSH(arena, &grid->axes, axis);
    return unset_replaced(arena, grid->scenario, axis.option, error) &&
           scenario_set(grid->scenario, axis.option->name, NULL, error) &&
           (grid->axes.count == 1 ? scenario_set : scenario_add)(grid->scenario, "vary", axis.text,
                                                                 error);
}

/* Which of an axis's values the point has. */
static size_t place_on(const Grid *grid, size_t axis, size_t point)
{
    for (size_t i = grid->axes.count - 1; i > axis; i--) {
        point /= grid->axes.items[i].values.count;
    }
    return point % grid->axes.items[axis].values.count;
}

/* An override, such as prefill.gpu, has no row. It is in the group of the option before its dot. */
static const OptionGroup *group_of(const Grid *grid, const Option *option)
{
    const size_t length = strcspn(option->name, ".");
    const OptionRow *row = scenario_rows(grid->scenario)->items;
    while (strncmp(row->option->name, option->name, length) != 0 ||
           row->option->name[length] != '\0') {
        row++;
    }
    return row->group;
}

static bool chooses_files(const Grid *grid, const Option *option)
{
    return strcmp(group_of(grid, option)->name, "trace") == 0 ||
           words_include("mix like lengths-from", ' ', option->name);
}

static bool shapes_traffic(const Grid *grid, const Option *option)
{
    const char *sets = group_of(grid, option)->sets;
    return sets != NULL && words_include(sets, ' ', "input");
}

/* Points with one number read the same files. It is at most that of any earlier point, plus 1. */
static size_t input_number(const Grid *grid, size_t point)
{
    size_t number = 0;
    for (size_t i = 0; i < grid->axes.count; i++) {
        if (chooses_files(grid, grid->axes.items[i].option)) {
            number = number * grid->axes.items[i].values.count + place_on(grid, i, point);
        }
    }
    return number;
}

static bool is_first_with_its_traffic(const Grid *grid, size_t point)
{
    for (size_t i = 0; i < grid->axes.count; i++) {
        if (!shapes_traffic(grid, grid->axes.items[i].option) && place_on(grid, i, point) > 0) {
            return false;
        }
    }
    return true;
}

static Scenario *scenario_at(Arena *arena, const Grid *grid, size_t point, KvsimError *error)
{
    Scenario *scenario = scenario_copy(arena, grid->scenario);
    for (size_t i = 0; i < grid->axes.count; i++) {
        const Axis *axis = &grid->axes.items[i];
        if (!axis_apply(arena, axis, axis->values.items[place_on(grid, i, point)], scenario,
                        error)) {
            return NULL;
        }
    }
    return scenario;
}

/* One point's traffic may be refused for a value of its own, so the next is tried. */
static void try_input(Arena *arena, const Grid *grid, size_t point, const Traffic *earlier,
                      GridInput *input)
{
    Arena *attempt = arena_child(arena);
    Notes *unread = ARENA_NEW(attempt, Notes);
    unread->arena = attempt;
    KvsimError error;
    const Scenario *scenario = scenario_at(attempt, grid, point, &error);
    if (scenario != NULL &&
        traffic_open(attempt, scenario, earlier, unread, &input->traffic, &error)) {
        return;
    }
    arena_destroy(attempt);
    if (input->failure == NULL) {
        input->failure = text_format(arena, "%s", error.message);
    }
}

static bool open_inputs(Arena *arena, Grid *grid, KvsimError *error)
{
    const Traffic *latest = NULL;
    for (size_t point = 0; point < grid->point_count; point++) {
        const size_t number = input_number(grid, point);
        if (number == grid->inputs.count) {
            VECTOR_PUSH(arena, &grid->inputs, (GridInput){0});
        }
        GridInput *input = &grid->inputs.items[number];
        if (input->traffic == NULL && is_first_with_its_traffic(grid, point)) {
            try_input(arena, grid, point, latest, input);
            latest = input->traffic != NULL ? input->traffic : latest;
        }
    }
    return latest != NULL || FAIL(error, "%s", grid->inputs.items[0].failure);
}

bool grid_open(Arena *arena, const Scenario *scenario, Grid *grid, KvsimError *error)
{
    *grid = (Grid){.scenario = scenario_copy(arena, scenario), .point_count = 1};
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "vary", &count);
    for (size_t i = 0; i < count; i++) {
        if (!add_axis(arena, grid, &items[i], error)) {
            return false;
        }
    }
    return open_inputs(arena, grid, error);
}

bool grid_point(Arena *arena, const Grid *grid, size_t point, Scenario **scenario,
                const Traffic **earlier, KvsimError *error)
{
    const GridInput *input = &grid->inputs.items[input_number(grid, point)];
    if (input->traffic == NULL) {
        return FAIL(error, "%s", input->failure);
    }
    *earlier = input->traffic;
    *scenario = scenario_at(arena, grid, point, error);
    return *scenario != NULL;
}

void grid_values_to_json(Arena *arena, const Grid *grid, size_t point, cJSON *object)
{
    Arena *scratch = arena_child(arena);
    const Scenario *scenario = scenario_at(scratch, grid, point, &(KvsimError){0});
    for (size_t i = 0; scenario != NULL && i < grid->axes.count; i++) {
        const Axis *axis = &grid->axes.items[i];
        const char *key = option_key(scratch, axis->option);
        if (option_takes_many(axis->option)) {
            json_add_string(arena, object, key, axis->values.items[place_on(grid, i, point)]);
        } else {
            scenario_echo_one(arena, scenario, axis->option->name, object, key);
        }
    }
    arena_destroy(scratch);
}
