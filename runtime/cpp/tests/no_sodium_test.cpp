// Where libsodium cannot be opened, a load that asks for a signer fails, and others work. This
// program has its own build of sodium.cpp, with no name to open, in place of the library's.
#include <cstring>

#include "expect.h"
#include "ouroboros.h"
#include "small_bundles.h"

int main() {
  std::size_t size = 0;
  const char* bytes = example_bundle("0", &size);
  ouro_options options = OURO_OPTIONS_INIT;
  ouro_model *model = nullptr, *again = nullptr;
  ouro_error error;
  EXPECT(ouro_load_memory(bytes, size, &options, &model, &error) == OURO_OK);
  options.digest = ouro_digest(model);
  EXPECT(ouro_load_memory(bytes, size, &options, &again, &error) == OURO_OK);
  ouro_free(again);
  options.signers = "MCowBQYDK2VwAyEA11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=";
  EXPECT(ouro_load_memory(bytes, size, &options, &again, &error) == OURO_ERROR_UNSUPPORTED);
  EXPECT(again == nullptr && std::strstr(error.message, "libsodium") != nullptr);
  ouro_free(model);
  return verdict();
}
