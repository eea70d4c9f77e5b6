#include "analysis/studies/cache/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "analysis/render/values.h"
#include "sim/base/numbers.h"

enum {
    CHART_ROWS = 17,
    CHART_COLUMNS = 73,
    ROWS_PER_LABEL = 4,
    LABEL_COLUMNS = 7,
    LETTERS = 26
};

/* Capacity runs along it on a log scale, and hit rate up it from 0 to the ceiling. */
typedef struct {
    char cells[CHART_ROWS][CHART_COLUMNS];
    double min_blocks, max_blocks, ceiling;
} TextChart;

static double blocks_of(const cJSON *point)
{
    return json_number_at(point, "kv_blocks", NAN);
}

static double hit_rate_of(const cJSON *point)
{
    return json_number_at(point, "prefix_hit_rate", NAN);
}

static char letter_of(int index)
{
    return (char)(index < LETTERS ? 'a' + index : '?');
}

static const cJSON *first_points(const cJSON *result)
{
    return json_at(cJSON_GetArrayItem(json_at(result, "curves"), 0), "points");
}

static void add_heading(Table *table, Arena *arena, const cJSON *result)
{
    const cJSON *point = NULL;
    table_row(table, "blocks");
    cJSON_ArrayForEach (point, first_points(result)) {
        table_cell(table, "%s", show_count(arena, blocks_of(point)));
    }
    if (json_at(result, "passed") != NULL) {
        table_cell(table, "working set");
    }
}

static void render_table(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    Table *table = table_create(page);
    add_heading(table, arena, result);
    int index = 0;
    const cJSON *curve = NULL;
    cJSON_ArrayForEach (curve, json_at(result, "curves")) {
        table_row(table, "%c %s", letter_of(index++), policy_name_of(curve));
        const cJSON *point = NULL;
        cJSON_ArrayForEach (point, json_at(curve, "points")) {
            table_cell(table, "%s", show_share(arena, hit_rate_of(point)));
        }
        if (json_at(result, "passed") != NULL) {
            table_cell(table, "%s", show_count_at(arena, curve, "working_set_blocks"));
        }
    }
    table_finish(table);
}

/* NULL for a point outside the chart. */
static char *cell_at(TextChart *chart, double blocks, double hit_rate)
{
    const double across =
        log(blocks / chart->min_blocks) / log(chart->max_blocks / chart->min_blocks);
    const double up = hit_rate / chart->ceiling;
    if (!(across >= 0 && across <= 1 && up >= 0 && up <= 1)) {
        return NULL;
    }
    return &chart->cells[lround(up * (CHART_ROWS - 1))][lround(across * (CHART_COLUMNS - 1))];
}

/* Straight between the curve's points, and level after the last. */
static void draw_lru(TextChart *chart, const cJSON *points)
{
    const cJSON *next = points != NULL ? points->child : NULL;
    double last_blocks = 0;
    double last_rate = 0;
    for (int column = 0; column < CHART_COLUMNS; column++) {
        const double ratio =
            pow(chart->max_blocks / chart->min_blocks, column / (CHART_COLUMNS - 1.0));
        const double blocks = MIN(chart->min_blocks * ratio, chart->max_blocks);
        for (; next != NULL && blocks_of(next) <= blocks; next = next->next) {
            last_blocks = blocks_of(next);
            last_rate = hit_rate_of(next);
        }
        const double slope =
            next != NULL ? (hit_rate_of(next) - last_rate) / (blocks_of(next) - last_blocks) : 0;
        char *cell = cell_at(chart, blocks, last_rate + slope * (blocks - last_blocks));
        if (cell != NULL) {
            *cell = '.';
        }
    }
}

static void draw_points(TextChart *chart, const cJSON *curves)
{
    int index = 0;
    const cJSON *curve = NULL;
    cJSON_ArrayForEach (curve, curves) {
        const cJSON *point = NULL;
        cJSON_ArrayForEach (point, json_at(curve, "points")) {
            char *cell = cell_at(chart, blocks_of(point), hit_rate_of(point));
            if (cell != NULL) {
                *cell = (char)(strchr(" .-", *cell) != NULL ? letter_of(index) : '*');
            }
        }
        index++;
    }
}

static void print_chart(Page *page, const TextChart *chart)
{
    for (int row = CHART_ROWS - 1; row >= 0; row--) {
        const double hit_rate = chart->ceiling * row / (CHART_ROWS - 1);
        int length = CHART_COLUMNS;
        while (length > 0 && chart->cells[row][length - 1] == ' ') {
            length--;
        }
        text_add(&page->text, "%*s |%.*s\n", LABEL_COLUMNS,
                 row % ROWS_PER_LABEL == 0 ? show_share(page->arena, hit_rate) : "", length,
                 chart->cells[row]);
    }
    const char *min = show_counted(page->arena, chart->min_blocks, "block");
    text_add(&page->text, "%*s  %s%*s\n", LABEL_COLUMNS, "", min,
             MAX(0, CHART_COLUMNS - (int)strlen(min)), show_count(page->arena, chart->max_blocks));
    page_item(page, LABEL_COLUMNS + 2, "",
              "log scale; . is LRU, - the ceiling, * several policies");
}

static void render_chart(Page *page, const cJSON *result)
{
    TextChart chart = {.min_blocks = INFINITY,
                       .ceiling = json_number_at(result, "ceiling_hit_rate", 0)};
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, first_points(result)) {
        chart.min_blocks = fmin(chart.min_blocks, blocks_of(point));
        chart.max_blocks = fmax(chart.max_blocks, blocks_of(point));
    }
    if (chart.ceiling <= 0 || chart.min_blocks < 1 || chart.max_blocks <= chart.min_blocks) {
        return;
    }
    memset(chart.cells, ' ', sizeof chart.cells);
    memset(chart.cells[CHART_ROWS - 1], '-', CHART_COLUMNS);
    draw_lru(&chart, json_at(result, "lru_curve"));
    draw_points(&chart, json_at(result, "curves"));
    print_chart(page, &chart);
    page_gap(page);
}

static void render_limits(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const double ceiling = json_number_at(result, "ceiling_hit_rate", NAN);
    const double blocks = json_number_at(result, "working_set_blocks", NAN);
    const char *target = show_share(arena, json_number_at(result, "target_hit_rate", NAN));
    page_line(page, "Ceiling: %s, if nothing is evicted from the %s that the prompts fill.",
              show_share(arena, ceiling),
              show_counted(arena, json_number_at(result, "distinct_blocks", NAN), "block"));
    if (isnan(blocks)) {
        page_styled(page, STYLE_BAD, "No capacity reaches a hit rate of %s.", target);
    } else if (ceiling > 0) {
        const double bytes = blocks * json_number_at(result, "block_bytes", NAN);
        const char *size =
            isnan(bytes)
                ? show_counted(arena, blocks * json_number_at(result, "block_size", NAN), "token")
                : show_bytes(arena, bytes);
        page_line(page, "Working set: LRU needs %s%s for a hit rate of %s%s.",
                  show_counted(arena, blocks, "block"),
                  isnan(bytes) && json_at(result, "kv_group_count") != NULL
                      ? ""
                      : text_format(arena, " (%s)", size),
                  target, json_at(result, "passed") != NULL ? "" : ", nine tenths of the ceiling");
    }
}

void cache_render(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    page_line(page, "Prefix hit rate of %s (%s), on one cache of %s-token blocks.",
              show_counted(arena, json_number_at(result, "requests", NAN), "request"),
              show_counted(arena, json_number_at(result, "prompt_tokens", NAN), "prompt token"),
              show_count_at(arena, result, "block_size"));
    page_gap(page);
    if (cJSON_IsNumber(json_at(result, "ceiling_hit_rate"))) {
        render_table(page, result);
        page_gap(page);
        if (page->outline == NULL) {
            render_chart(page, result);
        }
        render_limits(page, result);
    }
    page_notes(page, result);
}
