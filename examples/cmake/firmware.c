/* Shows what was linked in. To run the model, hand the same symbols to IREE's C runtime. */
#include <stdio.h>

#include "classifier.h"

int main(void) {
  printf("%s %s\n", CLASSIFIER_ENTRY, CLASSIFIER_SIGNATURE);
  printf("the module has %zu bytes\n", classifier_module_size);
  return 0;
}
