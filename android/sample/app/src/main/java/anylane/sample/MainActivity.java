package anylane.sample;

import android.app.Activity;
import android.content.Intent;
import android.content.SharedPreferences;
import android.content.res.AssetFileDescriptor;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.graphics.Typeface;
import android.os.Build;
import android.os.Bundle;
import android.view.View;
import android.widget.Button;
import android.widget.ImageView;
import android.widget.LinearLayout;
import android.widget.ScrollView;
import android.widget.TextView;
import anylane.AnylaneException;
import anylane.Device;
import anylane.Model;
import anylane.Options;
import java.io.IOException;
import java.io.InputStream;

/** Upscales a photo on each device, and then shows doctor's full report. */
public final class MainActivity extends Activity implements View.OnClickListener {
  private ImageView picture;
  private TextView report;

  /** Keeps the report until it is complete, so that the next launch can show where a driver crashed. */
  private SharedPreferences unfinished;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    picture = new ImageView(this);
    picture.setAdjustViewBounds(true);
    Button share = new Button(this);
    share.setText("Share the report");
    share.setOnClickListener(this);
    report = new TextView(this);
    report.setTypeface(Typeface.MONOSPACE);
    report.setKeepScreenOn(true);

    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    column.addView(picture);
    column.addView(share);
    column.addView(report);
    ScrollView screen = new ScrollView(this);
    screen.setFitsSystemWindows(true);
    screen.addView(column);
    setContentView(screen);

    unfinished = getPreferences(MODE_PRIVATE);
    if (unfinished.contains("report")) {
      report.setText(unfinished.getString("report", "") + "\nThe app ended there. Open it again for a new try.");
      unfinished.edit().clear().apply();
      return;
    }

    // A first load builds and checks the GPU's programs, which is too slow for the main thread.
    new Thread() {
      @Override
      public void run() {
        examinePhone();
        unfinished.edit().clear().commit();
      }
    }.start();
  }

  @Override
  public void onClick(View button) {
    Intent send = new Intent(Intent.ACTION_SEND).setType("text/plain").putExtra(Intent.EXTRA_TEXT, report.getText().toString());
    startActivity(Intent.createChooser(send, null));
  }

  private void examinePhone() {
    say(Build.MANUFACTURER + " " + Build.MODEL + ", Android " + Build.VERSION.RELEASE + "\n");
    try (InputStream file = getAssets().open("coffee.png")) {
      Bitmap photo = BitmapFactory.decodeStream(file);
      upscale(photo, "auto");
      for (Device device : Device.list()) upscale(photo, device.id);
      say("\nChecking every device takes about a minute.\n");
      say(Device.diagnoseFull());
    } catch (IOException | AnylaneException e) {
      say(e.toString());
    }
  }

  private void upscale(Bitmap photo, String device) throws IOException {
    int width = photo.getWidth(), height = photo.getHeight();
    int[] pixels = new int[width * height];
    photo.getPixels(pixels, 0, width, 0, 0, width, height);
    Upscaling upscaling = new Upscaling(pixels, width, height);

    say(device + ":");
    Options options = new Options().device(device).cache(getCacheDir());
    try (AssetFileDescriptor asset = getAssets().openFd("upscaler.onnx");
        Model model = Model.load(asset.getFileDescriptor(), asset.getStartOffset(), asset.getLength(), options)) {
      say("  " + upscaling.measure(model));
      show(Bitmap.createBitmap(upscaling.pixels(), width, height, Bitmap.Config.ARGB_8888));
    } catch (AnylaneException e) {
      say("  " + e.getMessage());
    }
  }

  private void say(String line) {
    unfinished.edit().putString("report", unfinished.getString("report", "") + line + "\n").commit();
    runOnUiThread(new Runnable() {
      @Override
      public void run() {
        report.append(line + "\n");
      }
    });
  }

  private void show(Bitmap bitmap) {
    runOnUiThread(new Runnable() {
      @Override
      public void run() {
        picture.setImageBitmap(bitmap);
      }
    });
  }
}
