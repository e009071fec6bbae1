# The Go and TypeScript stubs: `make proto`. The plugins' versions are pinned in clients/tools.
version: v2
clean: true
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: palate.invalid
plugins:
  - local: clients/tools/bin/protoc-gen-go
    out: clients/go/v1
    opt: module=palate.invalid/palate/v1
  - local: clients/tools/bin/protoc-gen-go-grpc
    out: clients/go/v1
    opt: module=palate.invalid/palate/v1
  - local: clients/tools/node_modules/.bin/protoc-gen-ts_proto
    out: clients/typescript/src/generated
    strategy: all
    opt:
      - outputServices=generic-definitions
      - outputIndex=true
      - outputJsonMethods=false
      - useExactTypes=false
