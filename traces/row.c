#include "traces/row.h"

const Row ROW_EMPTY = {.replica = -1, .observed = {-1, -1, -1, -1}};
