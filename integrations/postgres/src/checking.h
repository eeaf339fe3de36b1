/* The only way from a bundle to a model: through the checker, under the extension's own spec. */
#ifndef OURO_POSTGRES_CHECKING_H
#define OURO_POSTGRES_CHECKING_H

#include "postgres.h"

#include "nodes/pg_list.h"
#include "ouroboros.h"

extern char* signers_setting; /* If it is not empty, one of these keys must have signed a bundle. */

/* Null unless the bundle proves the spec for the columns of those `names`; `error` then says why.
 */
ouro_model* checked_model(const bytea* bundle, const List* names, ouro_error* error);

/* The names of the columns that a bundle is for, or NIL and an `error`. */
List* columns_of_bundle(const bytea* bundle, ouro_error* error);

#endif
