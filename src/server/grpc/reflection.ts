import type { PackageDefinition } from '@grpc/proto-loader';
import { ReflectionService } from '@grpc/reflection';
import protobuf from 'protobufjs';
import descriptor, { type IDescriptorProto, type IFileDescriptorProto } from 'protobufjs/ext/descriptor.js';

/** protobufjs makes a file of each package, but leaves out which others it refers to. */
const DEPENDENCIES: Readonly<Record<string, string[]>> = {
  'tensorflow.serving': ['google.protobuf', 'tensorflow'],
};

/** Server reflection, from descriptors mended so that strict clients such as grpcurl accept them. */
export function reflectionOf(protoFiles: readonly string[]): ReflectionService {
  const root = new protobuf.Root().loadSync([...protoFiles], { keepCase: true });
  root.resolveAll();
  const { file: files } = root.toDescriptor('proto3') as unknown as { file: IFileDescriptorProto[] };
  const fileDescriptorProtos = files.map((file) => {
    file.messageType?.forEach(nameMapEntries);
    const imported = files.filter((other) => DEPENDENCIES[file.package ?? '']?.includes(other.package ?? ''));
    return descriptor.FileDescriptorProto.encode({ ...file, dependency: imported.map(({ name }) => name) }).finish();
  });
  return new ReflectionService({ all: { fileDescriptorProtos } } as unknown as PackageDefinition);
}

/** The entry type of the map `signature_def` has to be called `SignatureDefEntry`. */
function nameMapEntries({ field: fields = [], nestedType = [] }: IDescriptorProto): void {
  for (const field of fields) {
    const entry = nestedType.find(
      ({ name, options }) => options?.mapEntry && name === field.typeName?.split('.').at(-1),
    );
    if (!entry) continue;
    entry.name = `${field.name!.replace(/(?:^|_)(.)/g, (_, letter: string) => letter.toUpperCase())}Entry`;
    field.typeName = entry.name;
  }
  nestedType.forEach(nameMapEntries);
}
