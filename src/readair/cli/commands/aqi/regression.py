"""`readair aqi compare`, `fit` and `predict`, which fit networks to readings and apply them."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from readair.cli.aqi_options import InputArgument, StationOption, build_read_options, validate_outputs
from readair.cli.console import print_json, print_result, should_render, write_output
from readair.cli.options import JsonOption, TableOutputOption, add_option_group, split_names
from readair.errors import format_count

if TYPE_CHECKING:
    from readair.aqi import Evaluation, ReadOptions

logger = logging.getLogger(__name__)

StartOption = Annotated[
    str | None, Option("--from", metavar="DATE", help="The first date to use. [default: the first in FILE]")
]
RegressionPlotOption = Annotated[
    Path | None,
    Option(
        "--plot",
        metavar="IMAGE",
        help="Plot predicted against observed values, and an error histogram, to a .png, .svg or .pdf file.",
    ),
]


@add_option_group(build_read_options)
def compare_optimizers(
    input_paths: InputArgument,
    start_date: StartOption = None,
    train_day_count: Annotated[int, Option("--train", metavar="N", min=2, help="The number of training days.")] = 120,
    test_day_count: Annotated[
        int, Option("--test", metavar="N", min=1, help="The number of test days, which follow the training days.")
    ] = 30,
    seed_count: Annotated[
        int, Option("--seeds", metavar="N", min=1, help="The number of random initializations per optimizer.")
    ] = 30,
    as_json: JsonOption = False,
    plot_path: Annotated[
        Path | None,
        Option(
            "--plot", metavar="IMAGE", help="Plot the loss curves, predictions and errors to a .png, .svg or .pdf file."
        ),
    ] = None,
    optimizers: Annotated[
        str,
        Option(
            "--optimizers",
            metavar="NAME,...",
            help="The optimizers to compare: any of the defaults, and lm (Levenberg-Marquardt).",
        ),
    ] = "sgd,momentum,adagrad,rmsprop,adam",
    hidden: Annotated[
        str,
        Option("--hidden", metavar="N,...|auto", help="The width of each hidden layer, or auto to select a width."),
    ] = "9",
    activation: Annotated[
        str, Option("--activation", metavar="tanh|logistic|relu", help="The activation function of the hidden units.")
    ] = "tanh",
    learn_slopes: Annotated[
        bool, Option("--learn-slopes", help="Learn the slope of each hidden unit's activation function.")
    ] = False,
    step_count: Annotated[int, Option("--steps", metavar="N", min=1, help="The number of weight updates.")] = 5000,
    learning_rate: Annotated[
        float, Option("--learning-rate", metavar="RATE", help="The step size of the gradient-based optimizers.")
    ] = 0.01,
    weight_decay: Annotated[
        float, Option("--weight-decay", metavar="RATE", help="The strength of the L2 penalty on the weights.")
    ] = 0.0,
    batch_size: Annotated[
        int | None, Option("--batch-size", metavar="N", min=1, help="The number of days per update. [default: all]")
    ] = None,
    station: StationOption = None,
    *,
    options: ReadOptions,
) -> None:
    """Compare optimizers on a network that learns each day's AQI from its readings."""
    from readair import aqi
    from readair.cli.renderers.aqi import render_comparison

    validate_outputs(input_paths, None, plot_path)
    comparison = aqi.compare(
        input_paths,
        start=start_date,
        train=train_day_count,
        test=test_day_count,
        seeds=seed_count,
        # A value without any name is passed on unchanged, so that the error quotes it.
        optimizers=split_names(optimizers.lower()) or [optimizers],
        station=station,
        options=options,
        hidden=_parse_layer_widths(hidden),
        activation=activation,
        learn_slopes=learn_slopes,
        max_iter=step_count,
        learning_rate=learning_rate,
        weight_decay=weight_decay,
        batch_size=batch_size,
    )
    if plot_path:
        comparison.plot(plot_path)
    print_result(comparison.report, render_comparison, as_json=as_json)


@add_option_group(build_read_options)
def fit_model(
    input_paths: InputArgument,
    model_path: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The JSON file to save the model to.")],
    inputs: Annotated[
        list[str] | None,
        Option(
            "--inputs",
            metavar="NAME,...",
            help="The pollutants or other columns to predict from. Repeatable. [default: the pollutants]",
        ),
    ] = None,
    target: Annotated[
        str, Option("--target", metavar="NAME", help="The value to predict: aqi, a pollutant or another column.")
    ] = "aqi",
    start_date: StartOption = None,
    end_date: Annotated[
        str | None, Option("--to", metavar="DATE", help="The last date to use. [default: the last in FILE]")
    ] = None,
    use_formula: Annotated[
        bool,
        Option(
            "--formula/--no-formula",
            help="Whether the model may use the official AQI formula, with the networks learning its residual.",
        ),
    ] = True,
    seed: Annotated[int, Option("--seed", metavar="N", min=0, help="The random seed.")] = 0,
    as_json: JsonOption = False,
    station: StationOption = None,
    plot_path: RegressionPlotOption = None,
    *,
    options: ReadOptions,
) -> None:
    """Fit a model that predicts the AQI, or any column, from other columns."""
    from readair import aqi
    from readair.cli.renderers.aqi import render_fit
    from readair.io.atomic import validate_output_path

    validate_output_path(model_path, input_paths)
    validate_outputs([*input_paths, model_path], None, plot_path)
    model = aqi.fit(
        input_paths,
        inputs=split_names(",".join(inputs or [])),
        target=target,
        start=start_date,
        end=end_date,
        station=station,
        formula=use_formula,
        seed=seed,
        plot=plot_path,
        options=options,
    )
    model.save(model_path)
    if as_json:
        print_json({**model.model_dump(include={"inputs", "target", "formula"}), **model.report})
    else:
        render_fit(model)
    logger.info("Saved the model. Use it with: readair aqi predict FILE --model %s", model_path)


@add_option_group(build_read_options)
def predict_rows(
    input_paths: InputArgument,
    model_path: Annotated[Path, Option("--model", metavar="MODEL", help="A model file from `readair aqi fit`.")],
    output_path: TableOutputOption = None,
    plot_path: RegressionPlotOption = None,
    *,
    options: ReadOptions,
) -> None:
    """Add a fitted model's prediction to each row.

    If the rows also have the target, the predictions are scored. Without -o, the output is the last rows on a
    terminal, and CSV when it is redirected.
    """
    from readair import aqi

    validate_outputs([*input_paths, model_path], output_path, plot_path)
    evaluation = aqi.Model.load(model_path).evaluate(input_paths, options=options)
    if plot_path:
        evaluation.plot(plot_path)
    _log_evaluation(evaluation)
    frame = evaluation.frame
    if should_render(output_path):
        from readair.cli.renderers.aqi import render_predictions

        render_predictions(frame)
    else:
        write_output(frame, output_path)


def _parse_layer_widths(text: str) -> tuple[int, ...] | str:
    """Parse comma-separated integers. Other text, such as `auto`, is returned for the estimator to validate."""
    widths = split_names(text)
    return tuple(map(int, widths)) if all(width.isdecimal() for width in widths) else text


def _log_evaluation(evaluation: Evaluation) -> None:
    """Log the scores of the predictions, if the rows have the target."""
    scores = evaluation.scores
    if scores is not None:
        logger.info(
            "Against the observed %s in %s: R² %s, MAE %.3g, RMSE %.3g, bias %+.3g.",
            evaluation.target,
            format_count(scores["rows"], "row"),
            "undefined" if scores["r2"] is None else f"{scores['r2']:.3f}",
            scores["mae"],
            scores["rmse"],
            scores["bias"],
        )
