"""`readair aqi`: index, stats, forecast, backtest, compare, fit and predict."""

from typer import Typer

from readair.cli.commands.aqi import assessment, forecasting, regression

app = Typer(
    no_args_is_help=True, help="Compute and forecast the air quality index (AQI), and fit neural networks to readings."
)
app.command("index")(assessment.compute_index)
app.command("stats")(assessment.compute_statistics)
app.command("forecast")(forecasting.compute_forecast)
app.command("backtest")(forecasting.run_backtest)
app.command("compare")(regression.compare_optimizers)
app.command("fit")(regression.fit_model)
app.command("predict")(regression.predict_rows)
