# What the native library looks up by name when it is loaded. R8 finds these rules in the jar.
-keep class ttrain.Native { *; }
-keep class ttrain.Tensor { <fields>; }
-keep class ttrain.Generation, ttrain.Output, ttrain.Parameter, ttrain.Prediction, ttrain.Report,
        ttrain.Report$ClassScore, ttrain.Report$TargetScore, ttrain.TtrainException {
    <init>(...);
}
