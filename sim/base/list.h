/* An intrusive doubly linked list. A zeroed list is empty. */
#ifndef SIM_BASE_LIST_H
#define SIM_BASE_LIST_H

#include <stddef.h>
#include <stdint.h>

/* The struct that holds `pointer` as its `member`. */
#define OWNER_OF(pointer, Type, member) ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))

typedef struct Link {
    struct Link *previous, *next;
} Link;

typedef struct {
    Link *first, *last;
    int32_t count;
} List;

/* A NULL `previous` puts the link first. */
static inline void list_insert_after(List *list, Link *previous, Link *link)
{
    Link **from = previous != NULL ? &previous->next : &list->first;
    link->previous = previous;
    link->next = *from;
    *(link->next != NULL ? &link->next->previous : &list->last) = link;
    *from = link;
    list->count++;
}

static inline void list_append(List *list, Link *link)
{
    list_insert_after(list, list->last, link);
}

static inline void list_remove(List *list, Link *link)
{
    *(link->previous != NULL ? &link->previous->next : &list->first) = link->next;
    *(link->next != NULL ? &link->next->previous : &list->last) = link->previous;
    list->count--;
}

#endif
