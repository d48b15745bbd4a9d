/* Calls the one kernel of `plus` through IREE's executable library interface, as its runtime does. */
#include <stdio.h>

#include "echo.h"
#include "mlp.h"
#include "plus.h"

struct dispatch {
  uint32_t size_x, size_y;
  uint16_t size_z, constant_count;
  uint32_t count_x, count_y;
  uint16_t count_z;
  uint8_t concurrency, binding_count;
  const uint32_t* constants;
  void* const* bindings;
  const size_t* lengths;
};
typedef int (*kernel)(const void* environment, const struct dispatch*, const void* workgroup);
struct library {
  const struct { uint32_t version; const char* name; }* header;
  uint32_t import_count;
  const void* imports;
  uint32_t kernel_count;
  const kernel* kernels;
};

static const uint64_t zeros[32];

static const struct library* find(
    const struct iree_hal_executable_library_header_t** (*query)(
        uint32_t, const struct iree_hal_executable_environment_v0_t*)) {
  const void* found = NULL;
  for (uint32_t version = 0; !found && version < 64; version++) found = query(version, (const void*)zeros);
  return found;
}

int main(void) {
  static _Alignas(64) float x[] = {0.5f, -3}, y[2];
  const int shape[] = PLUS_OUTPUT_0_SHAPE;
  void* const bindings[] = {x, y};
  const size_t lengths[] = {sizeof x, sizeof y};
  const struct dispatch dispatch = {1, 1, 1, 0, 1, 1, 1, 1, 2, NULL, bindings, lengths};
  if (find(PLUS_LIBRARY_QUERY)->kernels[0](zeros, &dispatch, zeros)) return 1;
  for (int i = 0; i < shape[0]; i++) printf("%g\n", y[i]);
  printf("%s\n%s\n", find(MLP_LIBRARY_QUERY)->header->name, MLP_ENTRY);
  FILE* copy = fopen("copy.vmfb", "wb");
  fwrite(mlp_module, 1, mlp_module_size, copy);
  return fclose(copy) || !find(ECHO_LIBRARY_QUERY) || (uintptr_t)mlp_module % 64;
}
