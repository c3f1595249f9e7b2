# The client links this too, to find the imports of a model in any encoding that the server reads.
find_package(ICU REQUIRED COMPONENTS uc i18n)
malkus_library(encoding PRIVATE ICU::i18n ICU::uc)
