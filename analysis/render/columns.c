#include "analysis/render/columns.h"

#include <math.h>

const char *column_text(Arena *arena, const TableColumn *column, const cJSON *object)
{
    return column->show(arena, json_number_at(object, column->path, NAN));
}

void columns_add_labels(Table *table, const TableColumn *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        table_cell(table, "%s", columns[i].label);
    }
}

void columns_add_cells(Arena *arena, Table *table, const TableColumn *columns, size_t count,
                       const cJSON *object)
{
    for (size_t i = 0; i < count; i++) {
        table_cell(table, "%s", column_text(arena, &columns[i], object));
    }
}
