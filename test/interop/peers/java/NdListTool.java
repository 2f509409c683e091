import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.util.Float16Utils;
import ai.djl.util.passthrough.PassthroughNDManager;
import com.google.gson.Gson;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/**
 * Converts between JSON and DJL's binary formats, with DJL's own reader and writer.
 *
 * <p>Usage: {@code read BINARY JSON} or {@code write JSON BINARY ND_LIST|NPZ}.
 */
public final class NdListTool {
  /** Values are text, so that 64-bit integers and NaN survive JSON. */
  record Tensor(String name, DataType dtype, long[] shape, String[] values) {}

  /** Holds arrays without a native engine. */
  private static final NDManager MANAGER = PassthroughNDManager.INSTANCE;

  public static void main(String[] args) throws Exception {
    Path from = Path.of(args[1]);
    Path to = Path.of(args[2]);
    if (args[0].equals("read")) {
      NDList list = NDList.decode(MANAGER, Files.readAllBytes(from));
      Files.writeString(to, new Gson().toJson(list.stream().map(NdListTool::toTensor).toList()));
    } else {
      Tensor[] tensors = new Gson().fromJson(Files.readString(from), Tensor[].class);
      NDList list = new NDList(Arrays.stream(tensors).map(NdListTool::toArray).toList());
      Files.write(to, list.encode(NDList.Encoding.valueOf(args[3])));
    }
  }

  private static Tensor toTensor(NDArray array) {
    String[] values = Arrays.stream(array.toArray()).map(String::valueOf).toArray(String[]::new);
    return new Tensor(array.getName(), array.getDataType(), array.getShape().getShape(), values);
  }

  private static NDArray toArray(Tensor tensor) {
    ByteBuffer data = MANAGER.allocateDirect(tensor.values.length * tensor.dtype.getNumOfBytes());
    for (String value : tensor.values) {
      switch (tensor.dtype) {
        case FLOAT16 -> data.putShort(Float16Utils.floatToHalf(Float.parseFloat(value)));
        case FLOAT32 -> data.putFloat(Float.parseFloat(value));
        case FLOAT64 -> data.putDouble(Double.parseDouble(value));
        case BOOLEAN, INT8, UINT8 -> data.put((byte) Integer.parseInt(value));
        case INT32 -> data.putInt(Integer.parseInt(value));
        case INT64 -> data.putLong(Long.parseLong(value));
        default -> throw new IllegalArgumentException("cannot write " + tensor.dtype);
      }
    }
    NDArray array = MANAGER.create(data.rewind(), new Shape(tensor.shape), tensor.dtype);
    array.setName(tensor.name);
    return array;
  }
}
