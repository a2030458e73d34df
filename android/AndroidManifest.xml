<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="anylane.library">
  <uses-sdk android:minSdkVersion="24" />
  <application>
    <!-- From API 31 an app may open only the phone's libraries that it names. It still installs where they are missing. -->
    <uses-native-library android:name="libOpenCL.so" android:required="false" />
    <uses-native-library android:name="libGLES_mali.so" android:required="false" />
    <uses-native-library android:name="libmali.so" android:required="false" />
    <uses-native-library android:name="libPVROCL.so" android:required="false" />
    <uses-native-library android:name="libOpenCL-pixel.so" android:required="false" />
    <uses-native-library android:name="libOpenCL-car.so" android:required="false" />
    <uses-native-library android:name="libOpenCL_adreno.so" android:required="false" />
  </application>
</manifest>
