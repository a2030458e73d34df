plugins {
    id("com.android.application") version "8.7.3"
}

android {
    namespace = "anylane.sample"
    compileSdk = 35

    defaultConfig {
        applicationId = "anylane.sample"
        minSdk = 24
        targetSdk = 35
        versionCode = 1
        versionName = "1"
    }

    // A model that is stored uncompressed can be loaded where it lies in the APK.
    androidResources {
        noCompress += listOf("onnx", "tflite")
        ignoreAssetsPatterns += listOf("*.py")
    }

    // The model and the photo of "anylane demo".
    sourceSets["main"].assets.srcDir("../../../cmd/anylane/demo")
}

dependencies {
    implementation(files("libs/anylane.aar"))
}
